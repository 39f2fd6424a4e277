// Joins API calls with the GPU work that they launched, by correlation id, and
// dispatches both to the visitors.
#ifndef GPUPROF_LIB_READER_MODEL_LAUNCH_TABLE_H_
#define GPUPROF_LIB_READER_MODEL_LAUNCH_TABLE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "reader/model/model.h"

namespace gpuprof::reader {

// A file reader owns one table for each process. It passes each call and each
// piece of work to the table twice: to AddCall() or AddWork() when it loads the
// record, and later to Dispatch(), in time order. An entry is freed after all
// of its records have been dispatched.
class LaunchTable {
 public:
  using Work = absl::InlinedVector<LaunchedWork, 1>;

  // load(id) must add all records with that correlation id that have not been
  // added yet.
  LaunchTable(const NameTable& names, const VisitorList& visitors,
              std::function<void(int64_t)> load)
      : names_(names), visitors_(visitors), load_(std::move(load)) {}

  void AddCall(const format::ApiCall& call);
  template <typename Record>
  void AddWork(const Record& record) {
    LaunchedWork work = {record.span.start_ns, record.span.duration_ns,
                         record.stream_id.device, record.stream_id.stream};
    if constexpr (std::is_same_v<Record, format::Kernel>) {
      work.is_nccl = names_.IsNcclKernel(record.name);
      work.kernel = record.name;
    }
    if constexpr (requires { record.graph_node; }) {
      work.graph_node = record.graph_node;
    }
    AddWork(record.span.correlation, work);
  }
  void AddWork(int64_t correlation, const LaunchedWork& work);

  // Passes the record to Visitor::OnApiCall or Visitor::OnGpuWork.
  void Dispatch(const format::ApiCall& call);
  void Dispatch(const format::Kernel& kernel);
  void Dispatch(const format::Copy& copy);
  void Dispatch(const format::GraphLaunch& graph);

 private:
  struct CallRecord {
    format::ApiCall call;
    bool taken = false;
  };
  // The records that have one correlation id.
  struct Entry {
    absl::InlinedVector<CallRecord, 1> calls;
    Work work;
    size_t pending_work = 0;  // Work that was added and not yet dispatched.
    // The innermost scope around the call, or null. It is set when the call is
    // dispatched.
    std::optional<std::shared_ptr<const LaunchScope>> scope;
  };
  using Entries = absl::flat_hash_map<int64_t, Entry>;

  // Loads the records with this id, and returns their entry or entries_.end().
  Entries::iterator Find(int64_t correlation);
  void EraseIfDone(Entries::iterator entry);
  // Marks `call` as dispatched, and returns the work that it launched. Returns
  // std::nullopt for the inner record of a call that was recorded twice, such
  // as a driver call inside a runtime call.
  std::optional<Work> Take(const format::ApiCall& call);
  [[nodiscard]] std::shared_ptr<const LaunchScope> ScopeOf(uint32_t tid) const;
  [[nodiscard]] const LaunchScope* CaptureOf(uint64_t graph_node) const;
  void DispatchWork(GpuWork work);

  const NameTable& names_;
  const VisitorList& visitors_;
  std::function<void(int64_t)> load_;
  Entries entries_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_LAUNCH_TABLE_H_
