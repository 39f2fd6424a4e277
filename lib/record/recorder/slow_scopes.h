// Notices the scopes that the option snapshot_on asks about.
#ifndef GPUPROF_LIB_RECORD_RECORDER_SLOW_SCOPES_H_
#define GPUPROF_LIB_RECORD_RECORDER_SLOW_SCOPES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "common/options/options.h"

namespace gpuprof::recorder {

// Ranges count as scopes. A scope is the reason for at most one snapshot.
class SlowScopes {
 public:
  explicit SlowScopes(absl::Span<const common::TimeLimit> limits);

  // No scope this short is of interest.
  [[nodiscard]] int64_t shortest_ns() const { return shortest_ns_; }

  void NoteEnded(uint32_t name, int64_t begin_ns, int64_t end_ns);
  void NoteOpen(uint32_t name, int64_t begin_ns, int64_t now_ns);

  // Why a snapshot is due, if one has become due since the last call.
  std::optional<std::string> TakeReason();
  // A snapshot serves for every scope that had ended, or was overdue, by then.
  void NoteSnapshot(int64_t time_ns) { snapshot_ns_ = time_ns; }

  // A misspelt name would otherwise show only when the incident has been
  // missed.
  void WarnOnceOfUnknownNames();

 private:
  void Note(uint32_t name, int64_t begin_ns, int64_t duration_ns, bool open);

  std::vector<common::TimeLimit> limits_;
  int64_t shortest_ns_ = INT64_MAX;
  int64_t snapshot_ns_ = 0;
  bool checked_names_ = false;
  std::optional<std::string> reason_;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_SLOW_SCOPES_H_
