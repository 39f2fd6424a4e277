#include "analysis/telemetry/energy_meter.h"

#include <algorithm>

#include "common/format/telemetry.h"

namespace gpuprof::analysis {

Energies operator-(Energies later, const Energies& earlier) {
  for (const auto& [index, energy] : earlier) {
    later[index] = later[index] - energy;
  }
  return later;
}

Energies EnergyMeter::At(int64_t time_ns) const {
  Energies energies;
  for (const auto& [index, meter] : meters_) {
    const auto [joules, ns, samples] = meter.within;
    const double part = std::clamp(
        static_cast<double>(time_ns - meter.span.start_ns) / ns, 0.0, 1.0);
    energies[index] = meter.before;
    energies[index] += {joules * part, ns * part, samples * part};
  }
  return energies;
}

void EnergyMeter::OnSample(const format::Sample& sample) {
  const std::optional<double> joules = sample.Joules();
  if (!joules) return;
  for (const auto& subscriber : subscribers_) subscriber();
  Meter& meter = meters_[sample.board];
  meter.before += meter.within;
  meter.span = sample.span;
  meter.within = {*joules, static_cast<double>(sample.span.duration_ns), 1};
}

}  // namespace gpuprof::analysis
