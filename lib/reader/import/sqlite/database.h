// A read-only wrapper around SQLite for the Nsight Systems and nvprof
// importers. Their schemas vary between versions, so a missing table reads as
// empty and a missing column as NULL. The file may be gzipped.
#ifndef GPUPROF_LIB_READER_IMPORT_SQLITE_DATABASE_H_
#define GPUPROF_LIB_READER_IMPORT_SQLITE_DATABASE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gpuprof::reader::sqlite {

// Iterates over the result of a query. A new cursor is already on its first
// row. It must not outlive its Database.
class Cursor {
 public:
  // An empty result.
  Cursor() = default;

  [[nodiscard]] bool done() const { return statement_ == nullptr; }
  void Next();

  // Returns the column's integer value, or nullopt for NULL. Like Get() and
  // Text(), it treats a missing column, and any column once done(), as NULL.
  [[nodiscard]] std::optional<int64_t> TryGet(absl::string_view column) const;
  // Returns the column's integer value, or `fallback` for NULL.
  template <typename Number = uint32_t>
  [[nodiscard]] Number Get(absl::string_view column,
                           Number fallback = 0) const {
    return static_cast<Number>(TryGet(column).value_or(fallback));
  }
  // Returns the column's text or blob, or "" for NULL. Valid until Next().
  [[nodiscard]] absl::string_view Text(absl::string_view column) const;

 private:
  friend class Database;
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };

  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
  absl::flat_hash_map<std::string, int> columns_;
  absl::Status* status_ = nullptr;  // The Database's status.
};

// An open SQLite file. Not thread-safe.
class Database {
 public:
  // Whether `start`, the first bytes of a file, has SQLite's signature.
  static bool MayBe(absl::string_view start);
  static absl::StatusOr<std::unique_ptr<Database>> Open(
      const std::string& path);

  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  [[nodiscard]] bool HasTable(absl::string_view table) const {
    return tables_.contains(table);
  }
  [[nodiscard]] const absl::flat_hash_set<std::string>& tables() const {
    return tables_;
  }
  // Runs `sql`. On failure, returns no rows and sets status().
  Cursor Query(const std::string& sql);
  // Runs "SELECT * FROM `table` `clauses`". A missing table has no rows.
  Cursor Select(absl::string_view table, absl::string_view clauses = "");

  // The first error of any query. That query's rows ended early.
  [[nodiscard]] const absl::Status& status() const { return status_; }

 private:
  Database() = default;

  sqlite3* connection_ = nullptr;
  absl::flat_hash_set<std::string> tables_;
  absl::Status status_;
};

}  // namespace gpuprof::reader::sqlite

#endif  // GPUPROF_LIB_READER_IMPORT_SQLITE_DATABASE_H_
