// Finds the operations of torch.distributed's Gloo backend in a trace of
// torch.profiler, and adds the scopes and CommEvents that gpuprof would have
// recorded for them (see format::kTorchDomain).
//
// The trace has two events for an operation: the operator that issues it, such
// as "c10d::allreduce_", and Gloo's work, such as "gloo:all_reduce", which is
// on a worker thread. Neither names the process group or has a sequence number.
#ifndef GPUPROF_LIB_READER_IMPORT_CHROME_GLOO_OPERATIONS_H_
#define GPUPROF_LIB_READER_IMPORT_CHROME_GLOO_OPERATIONS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/format/comm_event.h"
#include "reader/import/chrome/event.h"
#include "reader/import/chrome/process_groups.h"
#include "reader/import/chrome/thread_gaps.h"
#include "reader/import/in_memory/trace.h"

namespace gpuprof::reader::chrome {

class GlooOperations {
 public:
  // Call this for each complete scope of the file, in any order.
  void Add(const Event& event, const format::Span& span, uint32_t tid);
  // Adds the scopes and CommEvents to `trace`, which must be one process's.
  void Finish(const ProcessGroups& groups, NameTable& names,
              in_memory::Trace& trace);

 private:
  struct Pattern;
  struct Operation {
    const Pattern* pattern;
    format::Span span;  // The times of the "c10d::" operator.
    uint32_t tid;
    format::CommEvent event;
    std::optional<int64_t> done_ns;  // The end of Gloo's work, if recorded.
  };
  // One "gloo:" event, in which Gloo executes an operation.
  struct Work {
    std::string name;  // Without "gloo:".
    format::Span span;
    uint32_t tid;
    std::optional<uint64_t> bytes;
  };

  // Returns the pattern whose member `field` is `name`, or null.
  static const Pattern* FindPattern(absl::string_view Pattern::*field,
                                    absl::string_view name);
  // Drops the operations of other backends.
  void KeepOnlyGloo();
  // Creates an operation for each work event. Used if the trace has no "c10d::"
  // operators.
  void AddOperationsForWork();
  // Sets each operation's size and `done_ns` from its work events. `members` is
  // the size of the process group, or 0 if it is unknown.
  void PairWithWork(uint32_t members);
  [[nodiscard]] size_t CountWorkerThreads() const;
  // Fills in each CommEvent's kind and its fields that depend on the process
  // group. `ranks` are the world ranks of the group, or empty if they are
  // unknown. `rank` is this process's world rank.
  void SetMembers(const std::vector<uint32_t>& ranks, uint32_t rank,
                  NameTable& names);
  void SetSequences(const in_memory::Trace& trace);
  // Returns, for each thread that issues operations, the intervals in which it
  // may have been blocked (see thread_gaps.h).
  [[nodiscard]] std::map<uint32_t, ThreadGaps> FindGaps(
      const NameTable& names, const in_memory::Trace& trace) const;
  // Adds a scope without duration where each operation is issued, and a scope
  // "wait" where it completes. The waits have a duration only with
  // `infer_waits`.
  void AddScopes(bool infer_waits, NameTable& names, in_memory::Trace& trace);

  std::vector<Operation> operations_;
  std::vector<Work> work_;
  // The thread and start time of each event that marks the enclosing "c10d::"
  // operator as belonging to another backend, such as NCCL.
  std::vector<std::pair<uint32_t, int64_t>> other_backends_;
  bool has_scopes_ = false;  // gpuprof's own export has the scopes already.
};

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_IMPORT_CHROME_GLOO_OPERATIONS_H_
