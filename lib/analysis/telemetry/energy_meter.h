// Says how much energy a process's GPUs had used by any moment that is being
// told.
#ifndef GPUPROF_LIB_ANALYSIS_TELEMETRY_ENERGY_METER_H_
#define GPUPROF_LIB_ANALYSIS_TELEMETRY_ENERGY_METER_H_

#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "analysis/framework/process_context.h"

namespace gpuprof::analysis {

// Across fewer samples than this, the two ends are too much of a guess.
inline constexpr double kMinSamples = 4;

struct Energy {
  void Serialize(auto& archive) { archive(joules, ns, samples); }

  Energy& operator+=(const Energy& other) {
    return *this = {joules + other.joules, ns + other.ns,
                    samples + other.samples};
  }
  Energy operator-(const Energy& other) const {
    return {joules - other.joules, ns - other.ns, samples - other.samples};
  }

  double joules = 0;
  double ns = 0;  // In which it was measured.
  double samples = 0;
};

// By the boards' indices.
using Energies = std::map<uint32_t, Energy>;
Energies operator-(Energies later, const Energies& earlier);

// A sample is told at the start of its span, and so before the events in it.
// Power is taken to be constant within one.
class EnergyMeter final : public reader::Visitor {
 public:
  explicit EnergyMeter(const ProcessContext& /*reading*/) {}

  // It is called before the moments so far are out of reach.
  void Subscribe(std::function<void()> subscriber) {
    subscribers_.push_back(std::move(subscriber));
  }
  [[nodiscard]] Energies At(int64_t time_ns) const;

  void OnSample(const format::Sample& sample) override;

 private:
  struct Meter {
    Energy before;
    format::Span span;
    Energy within;
  };

  std::map<uint32_t, Meter> meters_;
  std::vector<std::function<void()>> subscribers_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TELEMETRY_ENERGY_METER_H_
