// Measures the equivalent of a scope in LTTng-UST, for comparison: a begin
// tracepoint with an integer name, and an end tracepoint. run.sh creates the
// LTTng session.
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "floor.h"
#include "lttng_events.h"

namespace gpuprof::bench {
namespace {

void LttngScope(benchmark::State& state) {
  if (!lttng_ust_tracepoint_enabled(gpuprof_bench, begin)) {
    state.SkipWithError("no session is recording");
  }
  CompareWithFloor(state, [](int /*i*/) {
    lttng_ust_tracepoint(gpuprof_bench, begin, 1);
    lttng_ust_tracepoint(gpuprof_bench, end);
  });
}

BENCHMARK(LttngScope)->Apply(Runs<1'000'000>);

}  // namespace
}  // namespace gpuprof::bench
