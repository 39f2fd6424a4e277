// The reading of one process, and what its listeners share.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_PROCESS_CONTEXT_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_PROCESS_CONTEXT_H_

#include <map>
#include <memory>
#include <vector>

#include "analysis/framework/selection.h"
#include "reader/job/archive.h"
#include "reader/model/model.h"
#include "reader/model/name_table.h"

namespace gpuprof::analysis {

// A tracker whose findings are merged over the job, once for all who use it.
class JobTracker : public reader::Visitor {
 public:
  // `later` is of the same class, and has heard all of its process.
  virtual void Merge(JobTracker& later) = 0;
  void Serialize(reader::Archive& archive) override = 0;
};

class ProcessContext final : public reader::Visitor {
 public:
  ProcessContext(const Filter& filter, reader::NameTable& names,
          const format::Process& process, const format::ClockPair& clock)
      : selection_{filter, process.start_ns},
        names_(names),
        process_(process),
        clock_(clock) {}

  [[nodiscard]] const Selection& selection() const { return selection_; }
  [[nodiscard]] reader::NameTable& names() const { return names_; }
  [[nodiscard]] const format::Process& process() const { return process_; }
  [[nodiscard]] const format::ClockPair& clock() const { return clock_; }
  // A time that can be compared between processes.
  [[nodiscard]] int64_t UnixTime(int64_t time_ns) const {
    return time_ns - clock_.trace_ns + clock_.unix_ns;
  }

  // Null if the trace does not describe it.
  [[nodiscard]] const format::Device* DeviceOf(uint32_t id) const {
    const auto found = devices_.find(id);
    return found == devices_.end() ? nullptr : &found->second;
  }

  // The one tracker of this type, which is told each record before those who
  // use it. Ask for it before the reading begins.
  template <typename Tracker>
  Tracker& Use() {
    if (auto* found = Find<Tracker>()) return *found;
    auto tracker = std::make_unique<Tracker>(*this);
    Tracker& made = *tracker;
    trackers_.push_back(std::move(tracker));
    return made;
  }

  // Null if nobody uses it.
  template <typename Tracker>
  [[nodiscard]] Tracker* Find() const {
    for (const auto& tracker : trackers_) {
      if (auto* found = dynamic_cast<Tracker*>(tracker.get())) return found;
    }
    return nullptr;
  }

  // Itself and the trackers.
  std::vector<Visitor*> Visitors() {
    std::vector<Visitor*> visitors = {this};
    for (const auto& tracker : trackers_) visitors.push_back(tracker.get());
    return visitors;
  }

  // `later` has the same trackers.
  void MergeJobTrackers(ProcessContext& later) {
    for (size_t i = 0; i < trackers_.size(); ++i) {
      if (auto* own = dynamic_cast<JobTracker*>(trackers_[i].get())) {
        own->Merge(static_cast<JobTracker&>(*later.trackers_[i]));
      }
    }
  }

  void OnDevice(const format::Device& device) override {
    if (device.cuda_visible) devices_[device.id] = device;
  }

 private:
  Selection selection_;
  reader::NameTable& names_;
  format::Process process_;
  format::ClockPair clock_;
  std::map<uint32_t, format::Device> devices_;
  std::vector<std::unique_ptr<Visitor>> trackers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_PROCESS_CONTEXT_H_
