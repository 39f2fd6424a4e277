// Joins calls to the GPU work that they caused, by correlation id, and tells
// both.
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

// Each call and each piece of work is added once, and later told once.
class LaunchTable {
 public:
  using Work = absl::InlinedVector<LaunchedWork, 1>;

  // `complete(id)` must add whatever has that id, and is not added yet.
  LaunchTable(const NameTable& names, const VisitorList& visitors,
              std::function<void(int64_t)> complete)
      : names_(names), visitors_(visitors), complete_(std::move(complete)) {}

  void AddCall(const format::ApiCall& call);
  void AddWork(const format::Span& span, uint32_t device);

  // What the call launched. Returns nothing for the inner record of a call that
  // was recorded twice, as a runtime call and the driver call inside it can be.
  std::optional<Work> Take(const format::ApiCall& call);

  void Dispatch(const format::ApiCall& call);
  void Dispatch(const format::Kernel& kernel);
  void Dispatch(const format::Copy& copy);
  void Dispatch(const format::GraphLaunch& graph);

 private:
  struct Recorded {
    format::ApiCall call;
    bool taken = false;
  };
  struct Entry {
    absl::InlinedVector<Recorded, 1> calls;
    Work work;
    size_t untold_work = 0;
    // Whether a communication operator made the call, once that has been told.
    std::optional<bool> communicates;
  };
  using Entries = absl::flat_hash_map<int64_t, Entry>;

  Entries::iterator Find(int64_t correlation);
  void EraseIfDone(Entries::iterator entry);
  [[nodiscard]] bool IsInCommunicationOperator(uint32_t tid) const;
  void TellWork(GpuWork work);

  const NameTable& names_;
  const VisitorList& visitors_;
  std::function<void(int64_t)> complete_;
  Entries entries_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_LAUNCH_TABLE_H_
