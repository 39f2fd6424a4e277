// Derives a kernel launch's duration, DRAM bytes, FLOPs and peak rates from its
// hardware counters. Tools collect different metrics for the same quantity, so
// several functions try more than one metric.
#include "analysis/totals/launch_counters.h"

#include <string>

namespace gpuprof::analysis {
namespace {

namespace metric = format::metric;

// Returns nullopt if either factor is unavailable.
MetricValue Multiply(MetricValue first, MetricValue second) {
  return first && second ? MetricValue(*first * *second) : std::nullopt;
}

}  // namespace

LaunchCounters::LaunchCounters(const format::HwCounterSample& launch,
                               const reader::NameTable& names) {
  for (const auto& [name, value] : launch.values) values_[names[name]] = value;
}

MetricValue LaunchCounters::operator[](absl::string_view metric) const {
  const auto found = values_.find(metric);
  return found == values_.end() ? std::nullopt : MetricValue(found->second);
}

MetricValue LaunchCounters::Share(absl::string_view metric) const {
  return Multiply((*this)[metric], 0.01);
}

MetricValue LaunchCounters::Seconds() const {
  return Multiply((*this)[metric::kDuration], 1e-9);
}

MetricValue LaunchCounters::DramBytes() const {
  // The metrics differ with how they were collected: use the total if there is
  // one, else read + written, else rate x duration.
  if (const MetricValue bytes = (*this)[metric::kDramBytes]) return bytes;
  const MetricValue read = (*this)[metric::kDramRead];
  const MetricValue written = (*this)[metric::kDramWritten];
  return read && written ? *read + *written
                         : Multiply((*this)[metric::kDramRate], Seconds());
}

MetricValue LaunchCounters::PeakBytesPerSecond() const {
  return Multiply((*this)[metric::kDramPerCycle], (*this)[metric::kDramClock]);
}

MetricValue LaunchCounters::Flops(const metric::Precision& precision) const {
  // Nsight Compute's roofline section gives instruction counts per cycle.
  const MetricValue cycles =
      Multiply((*this)["smsp__cycles_elapsed.avg.per_second"], Seconds());
  double sum = 0;
  for (const metric::Operation& operation : metric::kOperations) {
    const std::string name = metric::InstructionCount(precision, operation);
    MetricValue count = (*this)[name];
    if (!count) count = Multiply((*this)[name + ".per_cycle_elapsed"], cycles);
    // Without the count of an instruction that every GPU has, the sum would be
    // too low. The other instructions count as zero if they are absent.
    if (!count && operation.on_all_gpus) return std::nullopt;
    sum += count.value_or(0) * operation.flops * precision.lanes;
  }
  return sum;
}

MetricValue LaunchCounters::PeakFlopsPerSecond(
    const metric::Precision& precision) const {
  // Peak = FMAs per cycle x SM clock x 2 FLOPs per FMA x lanes, the number of
  // values that one instruction operates on.
  return Multiply(Multiply((*this)[metric::FmasPerCycle(precision)],
                           (*this)[metric::kSmClock]),
                  2 * precision.lanes);
}

MetricValue LaunchCounters::RemoteBytes(absl::string_view aperture,
                                        absl::string_view operation) const {
  // The metric exists under each of the cache names in metric::kCaches. Use the
  // first that was collected.
  for (const absl::string_view cache : metric::kCaches) {
    const auto sectors = (*this)[metric::Sectors(cache, aperture, operation)];
    if (sectors) return *sectors * metric::kSectorBytes;
  }
  return std::nullopt;
}

}  // namespace gpuprof::analysis
