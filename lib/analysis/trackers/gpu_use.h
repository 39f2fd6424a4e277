// Tracks which kinds of work each GPU is running for one process, and sums its
// busy, idle, compute and communication times.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_GPU_USE_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_GPU_USE_H_

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "analysis/framework/process_context.h"
#include "analysis/trackers/unknown_times.h"
#include "analysis/util/wide_int.h"

namespace gpuprof::analysis {

// A bit mask with the bit (1 << kind) for each format::WorkKind. Zero means
// idle.
using WorkKinds = uint32_t;

// A breakdown of a GPU's time. Each time is a union of intervals, so work that
// overlaps counts once.
template <typename Ns>
struct BasicBusyTimes {
  void Serialize(auto& archive) {
    archive(span_ns, unknown_ns, busy_ns, compute_ns, comm_ns, exposed_comm_ns,
            exposed_transfer_ns);
  }

  // Adds `ns` of time during which the kinds in `running` were active. A
  // communication kernel, such as NCCL's, is "exposed" while no compute kernel
  // overlaps it. A copy to or from the host or a peer GPU is exposed only while
  // neither a compute nor a communication kernel overlaps it. A CUDA graph that
  // was recorded as one operation may contain kernels, so a copy during one is
  // not counted as exposed.
  void Add(WorkKinds running, Ns ns) {
    const auto has = [running](format::WorkKind kind) {
      return (running >> kind & 1) != 0;
    };
    span_ns += ns;
    if (running != 0) busy_ns += ns;
    if (has(format::kCommunication)) comm_ns += ns;
    if (has(format::kCompute)) {
      compute_ns += ns;
    } else if (has(format::kCommunication)) {
      exposed_comm_ns += ns;
    } else if (has(format::kTransfer) && !has(format::kGraph)) {
      exposed_transfer_ns += ns;
    }
  }

  // Adds a row of a summary, of the kind kGpuTime.
  void Add(const format::Total& total) {
    if (total.name == format::Total::kOverlapUnknown) {
      unknown_ns += total.gpu_ns;
    } else {
      Add(total.name.index(), total.gpu_ns);
    }
  }

  template <typename OtherNs>
  BasicBusyTimes& operator+=(const BasicBusyTimes<OtherNs>& other) {
    span_ns += other.span_ns;
    unknown_ns += other.unknown_ns;
    busy_ns += other.busy_ns;
    compute_ns += other.compute_ns;
    comm_ns += other.comm_ns;
    exposed_comm_ns += other.exposed_comm_ns;
    exposed_transfer_ns += other.exposed_transfer_ns;
    return *this;
  }

  [[nodiscard]] Ns idle_ns() const { return span_ns - busy_ns; }
  // Whether busy_ns / span_ns is accurate to within one percent.
  [[nodiscard]] bool has_busy_share() const {
    return unknown_ns <= span_ns / 100;
  }

  Ns span_ns = 0;     // Busy time plus idle time.
  Ns unknown_ns = 0;  // Gaps that may hide unrecorded work. Not in span_ns.
  Ns busy_ns = 0;
  Ns compute_ns = 0;
  Ns comm_ns = 0;
  Ns exposed_comm_ns = 0;      // Communication not overlapped by compute.
  Ns exposed_transfer_ns = 0;  // Copies not overlapped by kernels or graphs.
};

using BusyTimes = BasicBusyTimes<int64_t>;     // Within one process.
using JobBusyTimes = BasicBusyTimes<WideInt>;  // Summed over a job.

// Splits each GPU's span into intervals during which the same kinds of work
// run. Get the process's instance with context.Use<GpuUse>(), and subscribe to
// it or read its sums in EndProcess().
//
// The span runs from the GPU's first work to its last. It starts again after
// each break, a time for which recording was stopped or part of the trace is
// missing. It excludes the gaps that may hide unrecorded work, which
// UnknownTimes finds. To include the work of other processes on a shared GPU,
// use PhysicalGpuUse.
class GpuUse final : public reader::Visitor {
 public:
  using OnInterval = std::function<void(uint32_t device, int64_t from_ns,
                                        int64_t to_ns, WorkKinds running)>;
  struct Device {
    BusyTimes times;
    int64_t now_ns = INT64_MIN;         // `times` covers the time up to here.
    int64_t busy_until_ns = INT64_MIN;  // The latest end of any work.
    // The latest end of each kind of work.
    std::array<int64_t, format::kNumKinds> until_ns = {};
    bool in_span = false;  // Whether there has been work since the last break.
  };

  explicit GpuUse(Selection selection) : selection_(std::move(selection)) {}
  explicit GpuUse(const ProcessContext& context)
      : GpuUse(context.selection()) {}

  // The subscriber receives each GPU's busy and idle intervals in time order.
  void Subscribe(OnInterval subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }
  // The subscriber receives the gaps that may hide unrecorded work, and so are
  // not known to be idle. `running` is zero for them.
  void SubscribeToUnknown(OnInterval subscriber) {
    unknown_subscribers_.push_back(std::move(subscriber));
  }
  // Accounts for the work up to `time_ns`. All work that starts earlier must
  // already have been dispatched.
  void AdvanceTo(int64_t time_ns);

  [[nodiscard]] const std::map<uint32_t, Device>& devices() const {
    return devices_;
  }
  // Returns the sum over this process's GPUs.
  [[nodiscard]] BusyTimes Total() const;

  void OnGpuWork(const reader::GpuWork& work) override;
  void OnOpenWork(const format::OpenWork& work) override { unknown_.Add(work); }
  // A summary has only the sums, so the subscribers get no intervals.
  void OnTotals(absl::Span<const format::Total> totals,
                int64_t time_ns) override;
  void OnBreak() override;
  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    AdvanceTo(INT64_MAX);
  }

 private:
  // Sums and publishes the intervals of one GPU up to `time_ns`.
  void Advance(uint32_t id, Device& device, int64_t time_ns);

  Selection selection_;
  UnknownTimes unknown_;
  std::map<uint32_t, Device> devices_;
  std::vector<OnInterval> subscribers_;
  std::vector<OnInterval> unknown_subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_GPU_USE_H_
