// Wraps SQLite's C API for the Nsight Systems and nvprof importers. The file is
// treated as untrusted, and is opened read-only, after decompression if it
// needs any.
#include "reader/import/sqlite/database.h"

#include <sqlite3.h>

#include <filesystem>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "reader/io/seekable_file.h"

namespace gpuprof::reader::sqlite {
namespace {

constexpr absl::string_view kMagic("SQLite format 3\0", 16);

// Returns a URI that opens the file as immutable, so that SQLite takes no locks
// and creates no journal files next to it.
std::string ImmutableUri(const std::string& path) {
  std::error_code ignored;
  return absl::StrCat(
      "file://",
      absl::StrReplaceAll(std::filesystem::absolute(path, ignored).string(),
                          {{"%", "%25"}, {"?", "%3F"}, {"#", "%23"}}),
      "?immutable=1");
}

}  // namespace

void Cursor::Finalize::operator()(sqlite3_stmt* statement) const {
  sqlite3_finalize(statement);
}

void Cursor::Next() {
  const int result = sqlite3_step(statement_.get());
  if (result == SQLITE_ROW) return;
  if (result != SQLITE_DONE) {
    status_->Update(absl::DataLossError(sqlite3_errstr(result)));
  }
  statement_.reset();
}

std::optional<int64_t> Cursor::TryGet(absl::string_view column) const {
  const auto found = columns_.find(column);
  if (done() || found == columns_.end() ||
      sqlite3_column_type(statement_.get(), found->second) == SQLITE_NULL) {
    return std::nullopt;
  }
  return sqlite3_column_int64(statement_.get(), found->second);
}

absl::string_view Cursor::Text(absl::string_view column) const {
  const auto found = columns_.find(column);
  if (done() || found == columns_.end()) return "";
  const auto* text = reinterpret_cast<const char*>(
      sqlite3_column_text(statement_.get(), found->second));
  const size_t size = sqlite3_column_bytes(statement_.get(), found->second);
  return text == nullptr ? "" : absl::string_view(text, size);
}

bool Database::MayBe(absl::string_view start) {
  return absl::StartsWith(start, kMagic);
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(
    const std::string& path) {
  std::unique_ptr<Database> database(new Database);
  int result = SQLITE_OK;
  const absl::StatusOr<SeekableFile> file =
      SeekableFile::Open(path, [&](const std::string& plain) {
        result = sqlite3_open_v2(
            ImmutableUri(plain).c_str(), &database->connection_,
            SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX,
            nullptr);
      });
  if (!file.ok()) return file.status();
  if (result != SQLITE_OK) return absl::DataLossError(sqlite3_errstr(result));
  // List only ordinary tables. Reading a view or a virtual table would run
  // queries that the untrusted file defines.
  for (Cursor rows =
           database->Query("SELECT name FROM sqlite_master WHERE type "
                           "= 'table' AND rootpage > 0");
       !rows.done(); rows.Next()) {
    database->tables_.emplace(rows.Text("name"));
  }
  if (!database->status_.ok()) return database->status_;
  return database;
}

Database::~Database() { sqlite3_close_v2(connection_); }

Cursor Database::Query(const std::string& sql) {
  Cursor rows;
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(connection_, sql.c_str(), -1, &statement, nullptr) !=
      SQLITE_OK) {
    status_.Update(absl::DataLossError(sqlite3_errmsg(connection_)));
    return rows;
  }
  rows.statement_.reset(statement);
  rows.status_ = &status_;
  for (int i = 0; i < sqlite3_column_count(statement); ++i) {
    rows.columns_.emplace(sqlite3_column_name(statement, i), i);
  }
  rows.Next();
  return rows;
}

Cursor Database::Select(absl::string_view table, absl::string_view clauses) {
  return HasTable(table)
             ? Query(absl::StrCat("SELECT * FROM ", table, " ", clauses))
             : Cursor();
}

}  // namespace gpuprof::reader::sqlite
