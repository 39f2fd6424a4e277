// Follows what kinds of work each GPU is running.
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

// A bit for each GpuWork::Kind.
using Running = uint32_t;

// Work that overlaps counts once.
template <typename Ns>
struct BasicBusyTimes {
  void Serialize(auto& archive) {
    archive(span_ns, unknown_ns, busy_ns, compute_ns, comm_ns, exposed_comm_ns,
            exposed_transfer_ns);
  }

  void Add(Running running, Ns ns) {
    using reader::GpuWork;
    const auto has = [running](GpuWork::Kind kind) {
      return (running >> kind & 1) != 0;
    };
    span_ns += ns;
    if (running != 0) busy_ns += ns;
    if (has(GpuWork::kCommunication)) comm_ns += ns;
    if (has(GpuWork::kCompute)) {
      compute_ns += ns;
    } else if (has(GpuWork::kCommunication)) {
      exposed_comm_ns += ns;
    } else if (has(GpuWork::kTransfer) && !has(GpuWork::kGraph)) {
      exposed_transfer_ns += ns;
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
  // Whether busy_ns / span_ns is the true share, within a percent.
  [[nodiscard]] bool has_busy_share() const {
    return unknown_ns <= span_ns / 100;
  }

  Ns span_ns = 0;
  Ns unknown_ns = 0;  // Gaps in which work may be missing. Not in span_ns.
  Ns busy_ns = 0;
  Ns compute_ns = 0;
  Ns comm_ns = 0;
  Ns exposed_comm_ns = 0;      // With no compute beside it.
  Ns exposed_transfer_ns = 0;  // With no kernel or graph beside it.
};

using BusyTimes = BasicBusyTimes<int64_t>;  // Within one process.
using JobBusyTimes = BasicBusyTimes<WideInt>;

// A GPU's span runs from its first work to its last, anew after each break. It
// leaves out the gaps in which work may be missing.
class GpuUse final : public reader::Visitor {
 public:
  using OnStretch = std::function<void(uint32_t device, int64_t from_ns,
                                       int64_t to_ns, Running running)>;
  struct Device {
    BusyTimes times;
    int64_t now_ns = INT64_MIN;
    int64_t busy_until_ns = INT64_MIN;
    std::array<int64_t, reader::GpuWork::kKinds> until_ns = {};
    bool in_span = false;
  };

  explicit GpuUse(Selection selection) : selection_(std::move(selection)) {}
  explicit GpuUse(const ProcessContext& context)
      : GpuUse(context.selection()) {}

  void Subscribe(OnStretch subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }
  // For the gaps that are not known to be idle. `running` is zero.
  void SubscribeToUnknown(OnStretch subscriber) {
    unknown_subscribers_.push_back(std::move(subscriber));
  }
  // Counts the work until then. All that starts earlier must have been told.
  void CatchUp(int64_t time_ns);

  [[nodiscard]] const std::map<uint32_t, Device>& devices() const {
    return devices_;
  }
  [[nodiscard]] BusyTimes Total() const;

  void OnGpuWork(const reader::GpuWork& work) override;
  void OnOpenWork(const format::OpenWork& work) override { unknown_.Add(work); }
  void OnBreak() override;
  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    CatchUp(INT64_MAX);
  }

 private:
  void Advance(uint32_t id, Device& device, int64_t time_ns);

  Selection selection_;
  UnknownTimes unknown_;
  std::map<uint32_t, Device> devices_;
  std::vector<OnStretch> subscribers_;
  std::vector<OnStretch> unknown_subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_GPU_USE_H_
