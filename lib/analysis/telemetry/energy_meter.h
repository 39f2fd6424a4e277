// Tracks the cumulative energy of a process's GPUs from their telemetry, the
// periodic samples of power and energy. The reports `energy-scopes` and
// `energy-steps` subtract two readings to get the energy of an interval.
#ifndef GPUPROF_LIB_ANALYSIS_TELEMETRY_ENERGY_METER_H_
#define GPUPROF_LIB_ANALYSIS_TELEMETRY_ENERGY_METER_H_

#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "analysis/framework/process_context.h"

namespace gpuprof::analysis {

// The energy of an interval is reported only if the interval spans at least
// this many samples. With fewer, the interpolation at its two ends dominates
// the result.
inline constexpr double kMinSamples = 4;

// The energy that one GPU used, and how much telemetry the figure rests on.
struct Energy {
  void Serialize(auto& archive) { archive(joules, ns, samples); }

  Energy& operator+=(const Energy& other) {
    return *this = {joules + other.joules, ns + other.ns,
                    samples + other.samples};
  }
  Energy operator-(const Energy& other) const {
    return {joules - other.joules, ns - other.ns, samples - other.samples};
  }

  Energy operator*(double factor) const {
    return {joules * factor, ns * factor, samples * factor};
  }

  double joules = 0;
  double ns = 0;       // The measured time.
  double samples = 0;  // Includes fractions of samples.
};

// The key is the GPU's NVML index.
using EnergyByGpu = std::map<uint32_t, Energy>;
EnergyByGpu operator-(EnergyByGpu later, const EnergyByGpu& earlier);

// Get the process's instance with context.Use<EnergyMeter>(). A sample's span
// is the period that it measured. The trace reader dispatches a sample at the
// start of its span, before the events inside that span. So the latest sample
// always covers the current event. Power is assumed to be constant within a
// sample.
class EnergyMeter final : public reader::Visitor {
 public:
  explicit EnergyMeter(const ProcessContext& /*context*/) {}

  // `subscriber` is called just before each new sample is applied. That is its
  // last chance to call At() for an earlier time.
  void Subscribe(std::function<void()> subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }
  // Returns the energy used up to `time_ns`, which is clamped to the span of
  // each GPU's latest sample.
  [[nodiscard]] EnergyByGpu At(int64_t time_ns) const;

  void OnSample(const format::Sample& sample) override;

 private:
  struct Meter {
    Energy before_sample;  // The sum of all samples before the latest.
    format::Span span;     // The span of the latest sample.
    Energy in_sample;      // The latest sample.
  };

  std::map<uint32_t, Meter> meters_;  // By NVML index.
  std::vector<std::function<void()>> subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TELEMETRY_ENERGY_METER_H_
