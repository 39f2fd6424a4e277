// Exports an SQLite database with the tables of schema.sql.
#include <sqlite3.h>

#include <initializer_list>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "analysis/framework/report.h"
#include "analysis/timeline/job_axis.h"
#include "analysis/warnings/warnings.h"
#include "output/export/flat_events.h"
#include "output/export/formats.h"
#include "output/export/slice_args.h"
#include "output/files/embedded.h"
#include "output/text/escape.h"
#include "output/text/json.h"

namespace gpuprof::output {
namespace {

using analysis::Cell;
using analysis::IdIfAny;
using analysis::Number;
using analysis::NumberIf;
using analysis::Slice;
using analysis::TextIfAny;

// A new database, written in one transaction that the caller commits. Errors
// are sticky: after the first one, nothing more is written, and status()
// returns that error.
class Database {
 public:
  explicit Database(const std::filesystem::path& path)
      : name_(path.filename()) {
    // Use an absolute path, because SQLite could take a relative one for a URI.
    Check(sqlite3_open_v2(
        std::filesystem::absolute(path).c_str(), &connection_,
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
        nullptr));
    // No journal or fsync is needed, because an incomplete export is discarded.
    Execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
  }
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database() {
    for (const auto& [table, statement] : inserts_) sqlite3_finalize(statement);
    sqlite3_close(connection_);
  }

  [[nodiscard]] const absl::Status& status() const { return status_; }

  void Execute(absl::string_view sql) {
    if (status_.ok()) {
      Check(sqlite3_exec(connection_, std::string(sql).c_str(), nullptr,
                         nullptr, nullptr));
    }
  }

  // `row` has a value for each column of the table, in order. `table` must
  // outlive the Database.
  void Insert(absl::string_view table, std::initializer_list<Cell> row) {
    sqlite3_stmt*& statement = inserts_[table];
    if (statement == nullptr && status_.ok()) {
      const std::string sql = absl::StrCat(
          "INSERT INTO ", table, " VALUES (",
          absl::StrJoin(std::vector<std::string>(row.size(), "?"), ","), ")");
      Check(sqlite3_prepare_v2(connection_, sql.c_str(), -1, &statement,
                               nullptr));
    }
    if (!status_.ok()) return;
    int column = 0;
    for (const Cell& cell : row) Bind(statement, ++column, cell);
    sqlite3_step(statement);
    Check(sqlite3_reset(statement));
  }

 private:
  static void Bind(sqlite3_stmt* statement, int column, const Cell& cell) {
    if (const auto* integer = std::get_if<analysis::WideInt>(&cell)) {
      // Rows hold individual events and no sums, so every integer fits in 64
      // bits.
      sqlite3_bind_int64(statement, column, static_cast<int64_t>(*integer));
    } else if (const auto* real = std::get_if<double>(&cell)) {
      sqlite3_bind_double(statement, column, *real);
    } else if (const auto* text = std::get_if<std::string>(&cell)) {
      const std::string valid =
          absl::StrReplaceAll(ValidUtf8(*text), {{{"\0", 1}, "\\x00"}});
      sqlite3_bind_text(statement, column, valid.c_str(), -1, SQLITE_TRANSIENT);
    } else {
      sqlite3_bind_null(statement, column);
    }
  }

  void Check(int result) {
    if (result == SQLITE_OK) return;
    status_.Update(absl::UnavailableError(
        absl::StrCat("cannot write ", name_, ": ", sqlite3_errstr(result))));
  }

  std::string name_;
  sqlite3* connection_ = nullptr;
  std::map<absl::string_view, sqlite3_stmt*> inserts_;  // By table name.
  absl::Status status_;
};

// Inserts a row of "events" for each slice (a timeline event; see
// analysis/timeline/slice.h), and the rows that describe a process, its threads
// and its GPUs after the process's last slice. The cells of each Insert are in
// the column order of schema.sql.
class SqliteWriter final : public analysis::SliceSink {
 public:
  explicit SqliteWriter(Database& out) : out_(out) {}

  void BeginProcess(const analysis::SlicedProcess& process) override {
    process_ = &process;
    flattener_.BeginProcess();
  }

  void Add(const Slice& slice, analysis::CommEvents comm_events) override {
    if (process_names_.insert(slice.name).second &&
        names_.insert(slice.name).second) {
      out_.Insert("names", {Number(slice.name.index()),
                            process_->names.DomainOf(slice.name),
                            process_->names[slice.name]});
    }
    const FlatEvent event = flattener_.Flatten(slice, comm_events);
    // The last five columns hold the slice's arguments.
    constexpr std::array<absl::string_view, 5> kKeys = {
        "value", "bytes", "grid", "block", "registers"};
    std::array<Cell, 5> args = {Cell(), Number(event.comm_bytes)};
    ForEachArg<ArgFormat::kFlat>(slice, [&](auto key, auto value) {
      const size_t column = absl::c_find(kKeys, key) - kKeys.begin();
      if (column < args.size()) args[column] = ToCell(value);
    });
    out_.Insert(
        "events",
        {Number(event.id), Number(process_->index),
         std::string(Slice::kKindNames[slice.kind]), Number(slice.name.index()),
         slice.start_ns, Number(event.duration_ns), Number(event.last_seen_ns),
         Number(event.tid), Number(event.parent), Number(event.device),
         Number(event.stream), Number(event.correlation), args[0], args[1],
         args[2], args[3], args[4]});
    for (const format::CommEvent& comm : comm_events) {
      AddCommEvent(event.id, comm);
    }
    ForEachNamedArg(slice, process_->names,
                    [&](const std::string& key, const auto& value) {
                      AddArgument(event.id, key, value);
                    });
  }

  void EndProcess(const reader::ProcessSummary& summary) override {
    const format::Process& info = process_->process;
    const Cell index = Number(process_->index);
    out_.Insert(
        "processes",
        {index, Number(info.rank), NumberIf(info.pid != 0, info.pid),
         TextIfAny(info.host), TextIfAny(info.program),
         info.start_ns + process_->offset_ns, Number(summary.finished)});
    for (const auto& [key, value, kind] : summary.metadata) {
      out_.Insert("metadata",
                  {index, std::string(format::NameOf(kind)), key, value});
    }
    // A later chunk or process can add a place for a name, so write them last.
    for (const format::NameId name : std::exchange(process_names_, {})) {
      for (const auto& [file, line] :
           process_->names.AttributesOf(name).sources) {
        if (!sources_.emplace(name, file, line).second) continue;
        out_.Insert("sources", {Number(name.index()), file, Number(line)});
      }
    }
    for (const auto& [tid, name] : process_->threads) {
      out_.Insert("threads", {index, Number(tid), name});
    }
    for (const auto& [id, device] : process_->devices) {
      out_.Insert(
          "devices",
          {index, Number(id), TextIfAny(device.name), TextIfAny(device.uuid),
           NumberIf(device.memory_bytes != 0, device.memory_bytes)});
    }
  }

 private:
  static Cell ToCell(std::integral auto value) { return Number(value); }
  static Cell ToCell(double value) { return value; }
  Cell ToCell(Dim3 value) { return json_.Write(value).Take().text; }

  static Cell ToCell(const std::string& text) { return text; }

  void AddArgument(uint64_t event, const std::string& key, const auto& value) {
    out_.Insert("arguments", {Number(event), key, ToCell(value)});
  }
  void AddArgument(uint64_t event, const std::string& key,
                   const std::vector<int64_t>& list) {
    for (const int64_t value : list) AddArgument(event, key, value);
  }

  // `event` is the id of the MPI or NCCL call that `comm` belongs to.
  void AddCommEvent(uint64_t event, const format::CommEvent& comm) {
    using Kind = format::CommEvent::Kind;
    // Indexed by CommEvent::Kind.
    constexpr const char* kKinds[] = {
        "unknown",   "send",       "posted", "received", "probed",
        "completed", "collective", "share",  "put",      "get",
        "file",      "polls",      "reached"};
    static_assert(std::size(kKinds) == static_cast<size_t>(Kind::kReached) + 1);
    const bool has_bytes = comm.is_transfer() || comm.kind == Kind::kReceived ||
                           comm.kind == Kind::kShare;
    out_.Insert(
        "exchanges",
        {Number(event), std::string(kKinds[static_cast<size_t>(comm.kind)]),
         IdIfAny(comm.peer), IdIfAny(comm.tag),
         NumberIf(comm.communicator != 0, comm.communicator),
         NumberIf(comm.sequence != 0, comm.sequence),
         NumberIf(has_bytes && comm.bytes_known, comm.bytes)});
  }

  Database& out_;
  const analysis::SlicedProcess* process_ = nullptr;
  absl::flat_hash_set<format::NameId> names_;  // Already in the table "names".
  absl::flat_hash_set<format::NameId> process_names_;  // Used by this process.
  // The rows of the table "sources".
  absl::flat_hash_set<std::tuple<format::NameId, std::string, uint32_t>>
      sources_;
  json::Writer json_;
  EventFlattener flattener_;
};

}  // namespace

ExportResult ExportSqlite(const ExportRequest& request, const Staging& out) {
  const absl::StatusOr<analysis::JobAxis> axis =
      analysis::JobAxis::Of(request.job, request.filter);
  if (!axis.ok()) return axis.status();
  Database database(out.path());
  database.Execute(embedded::kSchema);
  database.Insert("job", {NumberIf(axis->unix_ns != 0, axis->unix_ns),
                          TextIfAny(axis->clock_note)});
  for (const std::string& warning : analysis::Join(
           {axis->warnings, analysis::FilterCaveats(request.filter)})) {
    database.Insert("warnings", {warning});
  }
  SqliteWriter writer(database);
  absl::Status status = axis->ReadSlices(writer);
  database.Execute(
      "CREATE INDEX arguments_of_events ON arguments (event); "
      "CREATE INDEX launches ON events (process, correlation) WHERE "
      "correlation IS NOT NULL; COMMIT");
  status.Update(database.status());
  if (!status.ok()) return status;
  return axis->warnings;
}

}  // namespace gpuprof::output
