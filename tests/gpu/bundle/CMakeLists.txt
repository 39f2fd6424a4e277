# The programs of the GPU bundle. They use the driver alone, and have no RPATH, so
# that they find a real one where the simulator is not on the path.
gpuprof_fetched_cupti_includes(13.0 includes)

add_library(bundle_workloads SHARED workloads.cc)
target_include_directories(bundle_workloads SYSTEM PUBLIC ${includes})
target_link_libraries(bundle_workloads PRIVATE nvsim Threads::Threads)

add_executable(raw_buffers raw_buffers.cc workloads.cc)
target_include_directories(raw_buffers SYSTEM PRIVATE ${includes})
target_link_libraries(raw_buffers PRIVATE nvsim Threads::Threads ${CMAKE_DL_LIBS})

set_target_properties(bundle_workloads raw_buffers PROPERTIES SKIP_BUILD_RPATH ON)
