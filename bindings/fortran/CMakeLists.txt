# Builds and installs the Fortran module `gpuprof` as the static library gpuprof::fortran.
set(modules ${CMAKE_CURRENT_BINARY_DIR}/modules)
add_library(gpuprof_fortran STATIC gpuprof.f90)
target_link_libraries(gpuprof_fortran PUBLIC gpuprof)
target_include_directories(gpuprof_fortran INTERFACE $<BUILD_INTERFACE:${modules}>)
set_target_properties(gpuprof_fortran PROPERTIES
  EXPORT_NAME fortran Fortran_MODULE_DIRECTORY ${modules})
add_library(gpuprof::fortran ALIAS gpuprof_fortran)

install(TARGETS gpuprof_fortran EXPORT gpuprof INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${modules}/gpuprof.mod TYPE INCLUDE)
