// Reads an SQLite file, gzipped or not, whose tables and columns vary.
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

// It stands on its first row when it is made.
class Rows {
 public:
  // Has no rows.
  Rows() = default;

  [[nodiscard]] bool done() const { return statement_ == nullptr; }
  void Next();

  // All three take an absent column for a null.
  [[nodiscard]] std::optional<int64_t> Find(absl::string_view column) const;
  template <typename Number = uint32_t>
  [[nodiscard]] Number Get(absl::string_view column,
                           Number otherwise = 0) const {
    return static_cast<Number>(Find(column).value_or(otherwise));
  }
  // It lasts until Next.
  [[nodiscard]] absl::string_view Text(absl::string_view column) const;

 private:
  friend class Database;
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };

  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
  absl::flat_hash_map<std::string, int> columns_;
  absl::Status* failure_ = nullptr;
};

class Database {
 public:
  static bool MayBe(absl::string_view start);
  static absl::StatusOr<std::unique_ptr<Database>> Open(
      const std::string& path);

  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  [[nodiscard]] bool Has(absl::string_view table) const {
    return tables_.contains(table);
  }
  Rows Query(const std::string& sql);
  // An absent table has no rows. `rest` follows the table's name in the query.
  Rows Table(absl::string_view table, absl::string_view rest = "");

  // The first failure of any query, whose rows then ended early.
  [[nodiscard]] const absl::Status& failure() const { return failure_; }

 private:
  Database() = default;

  sqlite3* connection_ = nullptr;
  absl::flat_hash_set<std::string> tables_;
  absl::Status failure_;
};

}  // namespace gpuprof::reader::sqlite

#endif  // GPUPROF_LIB_READER_IMPORT_SQLITE_DATABASE_H_
