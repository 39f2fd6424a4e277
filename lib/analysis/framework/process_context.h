// The state that all analyzers (analyzer.h) of one process share: the user's
// options (selection.h), the names, the clock, the devices and the trackers. A
// tracker is a reader::Visitor that derives something which several analyzers
// need, such as the gaps in which a GPU was idle.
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
  // Must list every member that Merge uses. The tool gpuprof-mpi spreads the
  // reading of a job's traces over its own MPI ranks, and each sends only this
  // state to rank 0 for merging.
  void Serialize(reader::Archive& archive) override = 0;
};

// An AnalysisPass creates one context for each process, and passes it to the
// constructors of that process's analyzers. These get their trackers from
// Use(). The context runs each tracker once, however many analyzers use it.
// Most trackers are in analysis/trackers/.
class ProcessContext final : public reader::Visitor {
 public:
  ProcessContext(const Filter& filter, reader::NameTable& names,
                 const format::Process& process, const format::ClockPair& clock)
      : selection_(Selection::Of(filter, process)),
        names_(names),
        process_(process),
        clock_(clock) {}

  // The user's filter, applied to this process.
  [[nodiscard]] const Selection& selection() const { return selection_; }
  // The job's name table, which is thread-safe.
  [[nodiscard]] reader::NameTable& names() const { return names_; }
  [[nodiscard]] const format::Process& process() const { return process_; }
  // One instant, on both the trace clock and the wall clock.
  [[nodiscard]] const format::ClockPair& clock() const { return clock_; }
  // Converts a time on this process's trace clock to wall-clock time, which can
  // be compared between processes.
  [[nodiscard]] int64_t UnixTime(int64_t time_ns) const {
    return time_ns - clock_.trace_ns + clock_.unix_ns;
  }

  // Returns the properties of a GPU, or null if the trace has not described it.
  [[nodiscard]] const format::Device* DeviceOf(uint32_t id) const {
    const auto found = devices_.find(id);
    return found == devices_.end() ? nullptr : &found->second;
  }

  [[nodiscard]] const std::map<uint32_t, format::Device>& devices() const {
    return devices_;
  }

  // Returns this process's tracker of the given type, and creates it on first
  // use. Call it from the constructor of an analyzer or of another tracker,
  // before any event is dispatched. A tracker receives each record before its
  // users do.
  template <typename Tracker>
  Tracker& Use() {
    if (auto* found = Find<Tracker>()) return *found;
    auto tracker = std::make_unique<Tracker>(*this);
    Tracker& added = *tracker;
    trackers_.push_back(std::move(tracker));
    if constexpr (std::is_base_of_v<JobTracker, Tracker>) {
      merges_.emplace_back([&added](ProcessContext& later) {
        added.Merge(later.Use<Tracker>());
      });
    }
    return added;
  }

  // Like Use(), but returns null instead of creating the tracker.
  template <typename Tracker>
  [[nodiscard]] Tracker* Find() const {
    for (const auto& tracker : trackers_) {
      if (auto* found = dynamic_cast<Tracker*>(tracker.get())) return found;
    }
    return nullptr;
  }

  // Returns the context itself and then its trackers, in dispatch order.
  std::vector<Visitor*> Visitors() {
    std::vector<Visitor*> visitors = {this};
    for (const auto& tracker : trackers_) visitors.push_back(tracker.get());
    return visitors;
  }

  // Merges each JobTracker of `later` into this context's tracker of its type.
  void MergeJobTrackers(ProcessContext& later) {
    for (const auto& merge : merges_) merge(later);
  }

  void AddNeeds(reader::Needs& needs) const override {
    needs.from_ns = selection_.FirstTime();
    needs.to_ns = selection_.EndTime();
    // The instances of --scope are numbered, and are clipped to the range.
    needs.whole |= !selection_.filter.scope.empty();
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
  // One function for each JobTracker in `trackers_`.
  std::vector<std::function<void(ProcessContext&)>> merges_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_FRAMEWORK_PROCESS_CONTEXT_H_
