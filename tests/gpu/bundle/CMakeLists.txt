# Builds the native programs of the GPU bundle, the folder of tests that is
# copied to a machine with a GPU. They use only the CUDA driver API. They have
# no RPATH, so they load the real driver unless the simulator is on
# LD_LIBRARY_PATH.
gpuprof_fetched_cupti_includes(13.0 includes)

add_library(bundle_workloads SHARED workloads.cc)
target_include_directories(bundle_workloads SYSTEM PUBLIC ${includes})
target_link_libraries(bundle_workloads PRIVATE nvsim Threads::Threads)

add_executable(raw_buffers raw_buffers.cc workloads.cc)
target_include_directories(raw_buffers SYSTEM PRIVATE ${includes})
target_link_libraries(raw_buffers PRIVATE nvsim Threads::Threads ${CMAKE_DL_LIBS})

set_target_properties(bundle_workloads raw_buffers PROPERTIES SKIP_BUILD_RPATH ON)
