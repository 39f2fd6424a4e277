# In a wheel the package's folder is the prefix, with bin, include and lib in it.

# A wheel holds no links, and a copy of a library would be loaded twice.
set_target_properties(gpuprof gpuprof_mpi_front PROPERTIES VERSION 0)
install(TARGETS _core DESTINATION .)

# Unlike RUNPATH, an RPATH also serves the libraries that those libraries need.
set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/lib)
set_target_properties(gpuprof PROPERTIES INSTALL_RPATH $ORIGIN/bundled)
set_target_properties(gpuprof_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../lib/bundled")
foreach(target _core gpuprof gpuprof_cli)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endforeach()

install(CODE "set(command \"$<TARGET_FILE:gpuprof_cli>\")")
install(SCRIPT BundleLibraries.cmake)
