// Joins calls to the GPU work that they caused, by correlation id.
#ifndef GPUPROF_LIB_READER_LAUNCH_TABLE_H_
#define GPUPROF_LIB_READER_LAUNCH_TABLE_H_

#include <cstdint>
#include <optional>

#include "absl/container/btree_map.h"
#include "absl/container/inlined_vector.h"
#include "reader/model.h"

namespace gpuprof::reader {

class LaunchTable {
 public:
  using Work = absl::InlinedVector<GpuWork, 1>;

  void AddCall(const format::Call& call);
  void AddWork(int64_t correlation, const GpuWork& work);

  // Call it once for each added call, after everything with that id is added.
  // Returns nothing for the inner record of a call that was recorded twice, as
  // a runtime call and the driver call inside it can be.
  std::optional<Work> Take(const format::Call& call);

  // Forgets work that has no call, given that no id below this is to come.
  void DropOrphansBelow(int64_t correlation);

 private:
  struct Recorded {
    format::Call call;
    bool taken = false;
  };
  struct Entry {
    absl::InlinedVector<Recorded, 1> calls;
    Work work;
  };

  absl::btree_map<int64_t, Entry> entries_;
};

// Tells a kernel, copy or graph, and keeps it for the call that launched it.
template <typename Record>
void TellWork(const Record& record, void (Visitor::*method)(const Record&),
              const NameTable& names, LaunchTable& launches,
              const Audience& audience) {
  const GpuWork work = WorkOf(record, names);
  launches.AddWork(record.span.correlation, work);
  audience.Tell(&Visitor::OnGpuWork, work);
  audience.Tell(method, record);
}

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_LAUNCH_TABLE_H_
