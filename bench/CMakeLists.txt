find_package(benchmark REQUIRED)

add_executable(scope_bench scope_bench.cc)
target_link_libraries(scope_bench PRIVATE gpuprof gpuprof_analysis benchmark::benchmark)

if(gpuprof_have_nvcc)
  add_executable(launch_bench launch_bench.cu)
  target_include_directories(launch_bench PRIVATE ../samples)
  target_link_libraries(launch_bench PRIVATE gpuprof)
endif()
