// A Kokkos program that knows nothing of gpuprof.
#include <Kokkos_Core.hpp>
#include <Kokkos_Profiling_ProfileSection.hpp>
#include <cstdio>

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  const Kokkos::View<double*> x("x", 1000);
  const Kokkos::View<double*> y("y", 1000);
  Kokkos::Profiling::ProfilingSection section("run");
  section.start();
  double sum = 0;
  for (int step = 0; step < 3; ++step) {
    Kokkos::Profiling::pushRegion("step");
    Kokkos::parallel_for(
        "fill", 1000, KOKKOS_LAMBDA(int i) { x(i) = i; });
    Kokkos::deep_copy(y, x);
    Kokkos::parallel_reduce(
        "sum", 1000, KOKKOS_LAMBDA(int i, double& part) { part += y(i); }, sum);
    Kokkos::Profiling::popRegion();
  }
  section.stop();
  std::printf("%.0f\n", sum);
}
