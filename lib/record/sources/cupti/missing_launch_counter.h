// Compares the launches counted in API callbacks with the GPU work that has
// activity records. Most silent CUPTI failures show up as launches without a
// record.
//
// Records arrive later than their launches. So ActivitySource calls
// AddCheckpoint before each flush, and CountMissing compares a checkpoint's
// counts only once the records of all its launches must have arrived.
// `recorded` is the work that has finished, and `open` the work that has a
// record but has not ended.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_MISSING_LAUNCH_COUNTER_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_MISSING_LAUNCH_COUNTER_H_

#include <algorithm>
#include <cstdint>
#include <deque>

#include "record/sources/cupti/launch_counts.h"

namespace gpuprof::cupti {

// Three sets of counts are passed in. `launched` is the launch calls that the
// callbacks saw, and its field `graphs` counts graph launches. In `recorded`
// and `open` that field counts the records that graph launches produced, often
// many per launch.
class MissingLaunchCounter {
 public:
  // Stores the counts at `time_ns`, a time by which all the launch calls in
  // `launched` had returned.
  void AddCheckpoint(int64_t time_ns, const Launches& launched,
                     const Launches& recorded) {
    constexpr size_t kMaxCheckpoints = 1024;
    // When full, replace the newest, because the oldest are compared next.
    if (checkpoints_.size() == kMaxCheckpoints) checkpoints_.pop_back();
    checkpoints_.push_back({time_ns, launched, recorded.graphs});
  }

  // Returns the number of launches that have no record. `recorded` and `open`
  // include all work launched before `complete_until_ns`, and may include later
  // work too, so the result is a lower bound.
  int64_t CountMissing(int64_t complete_until_ns, const Launches& recorded,
                       const Launches& open) {
    for (; !checkpoints_.empty() &&
           checkpoints_.front().time_ns <= complete_until_ns;
         checkpoints_.pop_front()) {
      // A graph can have any number of nodes, even zero. So graph launches
      // count as missing only if no graph has produced a record since the
      // previous checkpoint.
      const Checkpoint& next = checkpoints_.front();
      if (recorded.graphs == checked_.graph_records && open.graphs == 0) {
        // A launch that was in progress at the previous checkpoint may have had
        // its records by then, so it is not counted as missing.
        const int64_t begun_before =
            checked_.launched.graphs + checked_.launched.graphs_in_progress;
        missing_graphs_ +=
            std::max<int64_t>(next.launched.graphs - begun_before, 0);
      }
      checked_ = next;
    }
    return missing_graphs_ +
           std::max<int64_t>(
               checked_.launched.kernels - recorded.kernels - open.kernels, 0);
  }

 private:
  struct Checkpoint {
    int64_t time_ns = 0;
    Launches launched;
    int64_t graph_records = 0;
  };

  std::deque<Checkpoint> checkpoints_;
  // The latest checkpoint whose records must have arrived.
  Checkpoint checked_;
  int64_t missing_graphs_ = 0;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_MISSING_LAUNCH_COUNTER_H_
