// A shared library that is annotated with NVTX's C++ API (nvtx3.hpp), in the
// domain "solver". It does not link gpuprof.
#include <nvtx3/nvtx3.hpp>

namespace {

struct Solver {
  static constexpr const char* name =
      "solver";  // NOLINT(readability-identifier-naming)
};

}  // namespace

extern "C" void Solve(int iterations) {
  NVTX3_FUNC_RANGE_IN(Solver);
  for (int i = 0; i < iterations; ++i) {
    const nvtx3::scoped_range_in<Solver> range("iterate", nvtx3::rgb(255, 0, 0),
                                               nvtx3::payload(i));
  }
}
