// count_instructions KIND TIMES: runs one macro in a loop inside the function
// Measured, whose instructions callgrind counts. KIND is "nothing" for the
// empty loop, "counter" for GPUPROF_COUNTER, "dynamic-scope" for
// GPUPROF_SCOPE_DYNAMIC, "idle-scope" for GPUPROF_SCOPE while not recording,
// "two-arguments" for one with named numbers, "domain-off" for one above its
// domain's level, or anything else for GPUPROF_SCOPE while recording. Exits
// with 77 if the CPU's cycle counter is not usable.
#include <gpuprof/gpuprof.hpp>
#include <string>

#include "common/clock/tick_map.h"

namespace {

GPUPROF_DOMAIN(library, "library", 2);

template <typename Body>
[[gnu::noinline]] void Measured(int times, Body body) {
  for (int i = 0; i < times; ++i) {
    body(i);
    asm volatile("" ::: "memory");
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  if (!gpuprof::common::CycleCounterIsReliable()) return 77;
  const std::string kind = argv[1];
  const int times = std::stoi(argv[2]);
  const std::string name = "GET /api/v1/items";
  if (kind != "idle-scope") gpuprof::start();
  if (kind == "nothing") {
    Measured(times, [](int /*i*/) {});
  } else if (kind == "counter") {
    Measured(times, [](int i) { GPUPROF_COUNTER("counter", i); });
  } else if (kind == "two-arguments") {
    Measured(times, [](int i) {
      GPUPROF_SCOPE("scope", gpuprof::arg("i", i), gpuprof::bytes(4096));
    });
  } else if (kind == "domain-off") {
    Measured(times, [](int /*i*/) { GPUPROF_SCOPE_IN(library, 2, "scope"); });
  } else if (kind == "dynamic-scope") {
    Measured(times, [&](int /*i*/) { GPUPROF_SCOPE_DYNAMIC(name); });
  } else {
    Measured(times, [](int /*i*/) { GPUPROF_SCOPE("scope"); });
  }
}
