// Accumulates each GPU's energy from its periodic telemetry samples. A reading
// between the two ends of the latest sample is interpolated linearly.
#include "analysis/telemetry/energy_meter.h"

#include <algorithm>

#include "common/format/telemetry.h"

namespace gpuprof::analysis {

EnergyByGpu operator-(EnergyByGpu later, const EnergyByGpu& earlier) {
  for (const auto& [index, energy] : earlier) {
    later[index] = later[index] - energy;
  }
  return later;
}

EnergyByGpu EnergyMeter::At(int64_t time_ns) const {
  EnergyByGpu energies;
  for (const auto& [index, meter] : meters_) {
    const auto elapsed_ns = static_cast<double>(time_ns - meter.span.start_ns);
    const double fraction =
        std::clamp(elapsed_ns / meter.in_sample.ns, 0.0, 1.0);
    energies[index] = meter.before_sample;
    energies[index] += meter.in_sample * fraction;
  }
  return energies;
}

void EnergyMeter::OnSample(const format::Sample& sample) {
  const std::optional<double> joules = sample.Joules();
  if (!joules) return;
  for (const auto& subscriber : subscribers_) subscriber();
  Meter& meter = meters_[sample.gpu_index];
  meter.before_sample += meter.in_sample;
  meter.span = sample.span;
  meter.in_sample = {*joules, static_cast<double>(sample.span.duration_ns), 1};
}

}  // namespace gpuprof::analysis
