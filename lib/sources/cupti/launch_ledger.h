// Compares the launches that the callbacks counted with the GPU work that has
// records. Most failures of CUPTI that give no error show as a shortfall.
#ifndef GPUPROF_LIB_SOURCES_CUPTI_LAUNCH_LEDGER_H_
#define GPUPROF_LIB_SOURCES_CUPTI_LAUNCH_LEDGER_H_

#include <algorithm>
#include <cstdint>
#include <deque>

#include "sources/cupti/launch_counts.h"

namespace gpuprof::cupti {

class LaunchLedger {
 public:
  // All of `launched` had returned by `time_ns`.
  void NoteCount(int64_t time_ns, const Launches& launched) {
    constexpr size_t kCountsKept = 1024;
    if (counts_.size() == kCountsKept) counts_.pop_back();
    counts_.push_back({time_ns, launched});
  }

  // `recorded` has all work that was launched before `complete_until_ns`, and
  // may have later work too. So the result is a lower bound.
  int64_t Shortfall(int64_t complete_until_ns, const Launches& recorded) {
    for (; !counts_.empty() && counts_.front().time_ns <= complete_until_ns;
         counts_.pop_front()) {
      due_ = counts_.front().launched;
    }
    return std::max<int64_t>(due_.kernels - recorded.kernels, 0) +
           std::max<int64_t>(due_.graphs - recorded.graphs, 0);
  }

 private:
  struct Count {
    int64_t time_ns;
    Launches launched;
  };

  std::deque<Count> counts_;
  Launches due_;
};

}  // namespace gpuprof::cupti

#endif  // GPUPROF_LIB_SOURCES_CUPTI_LAUNCH_LEDGER_H_
