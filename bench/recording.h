// A recording for a benchmark, which checks afterwards that no event was
// dropped.
#ifndef GPUPROF_BENCH_RECORDING_H_
#define GPUPROF_BENCH_RECORDING_H_

#include <benchmark/benchmark.h>

#include <cstdint>
#include <string>

#include "gpuprof/gpuprof.hpp"

namespace gpuprof::bench {

// Records into a temporary file, which the destructor deletes. The options are
// the defaults, except that GPU recording is off.
class Recording {
 public:
  explicit Recording(benchmark::State& state);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  void Start();
  // Stops recording, and fails the benchmark unless the "count" column of
  // `report` sums to `count`. Dropping an event is cheaper than keeping it, so
  // a result is valid only if the trace is complete.
  void ExpectCount(const std::string& report, int64_t count);
  // Returns the sum of a report's column, or -1 if the trace cannot be read.
  [[nodiscard]] int64_t Sum(const std::string& report,
                            const std::string& column) const;
  [[nodiscard]] double file_bytes() const;

  Options options;  // May be changed before Start().

 private:
  benchmark::State& state_;
};

// Returns the CPU time that gpuprof's background threads have used so far.
// Threads that have exited are not counted.
double ProfilerThreadsCpuNs();

}  // namespace gpuprof::bench

#endif  // GPUPROF_BENCH_RECORDING_H_
