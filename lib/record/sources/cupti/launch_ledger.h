// Compares the launches that the callbacks counted with the GPU work that has
// records. Most failures of CUPTI that give no error show as a shortfall.
#ifndef GPUPROF_LIB_RECORD_SOURCES_CUPTI_LAUNCH_LEDGER_H_
#define GPUPROF_LIB_RECORD_SOURCES_CUPTI_LAUNCH_LEDGER_H_

#include <algorithm>
#include <cstdint>
#include <deque>

#include "record/sources/cupti/launch_counts.h"

namespace gpuprof::cupti {

// Of recorded and open work, `graphs` counts the records that graphs caused.
class LaunchLedger {
 public:
  // All of `launched` had returned by `time_ns`.
  void NoteCount(int64_t time_ns, const Launches& launched,
                 const Launches& recorded) {
    constexpr size_t kCountsKept = 1024;
    if (counts_.size() == kCountsKept) counts_.pop_back();
    counts_.push_back({time_ns, launched, recorded.graphs});
  }

  // `recorded` and `open` have all work that was launched before
  // `complete_until_ns`, and may have later work too. So the result is a lower
  // bound.
  int64_t Shortfall(int64_t complete_until_ns, const Launches& recorded,
                    const Launches& open) {
    for (; !counts_.empty() && counts_.front().time_ns <= complete_until_ns;
         counts_.pop_front()) {
      // A graph has any number of nodes, even none. So graph launches are
      // missed only if no graph at all has left a record since before them.
      const Count& count = counts_.front();
      if (recorded.graphs == due_.graph_records && open.graphs == 0) {
        const int64_t begun_before =
            due_.launched.graphs + due_.launched.graphs_in_progress;
        missed_graphs_ +=
            std::max<int64_t>(count.launched.graphs - begun_before, 0);
      }
      due_ = count;
    }
    return missed_graphs_ +
           std::max<int64_t>(
               due_.launched.kernels - recorded.kernels - open.kernels, 0);
  }

 private:
  struct Count {
    int64_t time_ns = 0;
    Launches launched;
    int64_t graph_records = 0;
  };

  std::deque<Count> counts_;
  Count due_;
  int64_t missed_graphs_ = 0;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_RECORD_SOURCES_CUPTI_LAUNCH_LEDGER_H_
