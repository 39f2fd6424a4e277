// A recording into a temporary file, with default options.
#ifndef GPUPROF_BENCH_TRIAL_H_
#define GPUPROF_BENCH_TRIAL_H_

#include <benchmark/benchmark.h>

#include <cstdint>
#include <string>

#include "gpuprof/gpuprof.hpp"

namespace gpuprof::bench {

class Trial {
 public:
  explicit Trial(benchmark::State& state);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial();

  void Start();
  // Stops. A dropped event is cheaper than a kept one, so a figure counts only
  // if the trace has them all.
  void Expect(const std::string& report, int64_t count);
  // The sum of a report's column, or -1 if the trace cannot be read.
  [[nodiscard]] int64_t Sum(const std::string& report,
                            const std::string& column) const;
  [[nodiscard]] double file_bytes() const;

  Options options;

 private:
  benchmark::State& state_;
};

// The processor time of gpuprof's threads that are running now.
double OwnThreadsCpuNs();

}  // namespace gpuprof::bench

#endif  // GPUPROF_BENCH_TRIAL_H_
