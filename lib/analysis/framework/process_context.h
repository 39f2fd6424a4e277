// The reading of one process, and what its listeners share.
#ifndef GPUPROF_LIB_ANALYSIS_FRAMEWORK_PROCESS_CONTEXT_H_
#define GPUPROF_LIB_ANALYSIS_FRAMEWORK_PROCESS_CONTEXT_H_

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "analysis/framework/selection.h"
#include "reader/job/archive.h"
#include "reader/model/model.h"
#include "reader/model/name_table.h"

namespace gpuprof::analysis {

// A tracker whose results are merged over the whole job, once for all the
// analyzers that use it. A subclass Foo must define `void Merge(Foo& later)`.
class JobTracker : public reader::Visitor {
 public:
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
    if constexpr (std::is_base_of_v<JobTracker, Tracker>) {
      merges_.emplace_back(
          [&made](ProcessContext& later) { made.Merge(later.Use<Tracker>()); });
    }
    return made;
  }

  // Returns null if no analyzer uses such a tracker.
  template <typename Tracker>
  [[nodiscard]] Tracker* Find() const {
    for (const auto& tracker : trackers_) {
      if (auto* found = dynamic_cast<Tracker*>(tracker.get())) return found;
    }
    return nullptr;
  }

  // The context itself, then its trackers.
  std::vector<Visitor*> Visitors() {
    std::vector<Visitor*> visitors = {this};
    for (const auto& tracker : trackers_) visitors.push_back(tracker.get());
    return visitors;
  }

  // Merges each JobTracker of `later` into this context's tracker of its type.
  void MergeJobTrackers(ProcessContext& later) {
    for (const auto& merge : merges_) merge(later);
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
  std::vector<std::function<void(ProcessContext&)>> merges_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_PROCESS_CONTEXT_H_
