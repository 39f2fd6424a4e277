# Install rules: libraries, headers, the command, docs, and the files for find_package()
# and pkg-config.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gpuprof)
install(TARGETS gpuprof gpuprof_mpi gpuprof_mpi_front EXPORT gpuprof
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/gpuprof TYPE INCLUDE)
# The Fortran source is installed too, because a .mod file works only with the compiler
# that made it.
install(FILES bindings/fortran/gpuprof.f90 DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gpuprof)
install(FILES proto/trace.proto proto/control.proto
        DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuprof)
install(EXPORT gpuprof NAMESPACE gpuprof:: FILE gpuprofConfig.cmake
        DESTINATION ${package_dir})
# A program written for one release works with every later one.
write_basic_package_version_file(gpuprofConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/gpuprofConfigVersion.cmake DESTINATION ${package_dir})

# The pkg-config file, like the CMake package, uses relative paths, so that an
# installation can be moved.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
# gpuprof_install_pkg_config(NAME LIBS) installs NAME.pc, with LIBS as its linker flags.
function(gpuprof_install_pkg_config name libs)
  configure_file(cmake/gpuprof.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
gpuprof_install_pkg_config(gpuprof [[-L${libdir} -Wl,-rpath,${libdir} -lgpuprof]])

if(TARGET gpuprof_static)
  install(TARGETS gpuprof_static EXPORT gpuprof INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(FILES lib/record/session/static_exports.list DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuprof)
  get_property(flags GLOBAL PROPERTY gpuprof_static_link_flags)
  gpuprof_install_pkg_config(gpuprof-static "\${libdir}/libgpuprof.a ${flags}")
endif()

# gpuprof_look_for_libraries_in(TARGET FOLDERS...) adds to the installed target's RPATH.
# FOLDERS are relative to the target. The wheel and the tar archive keep their copies of
# other libraries in lib/gpuprof.
function(gpuprof_look_for_libraries_in target)
  list(TRANSFORM ARGN PREPEND $ORIGIN/)
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${ARGN})
  # Unlike RUNPATH, RPATH also applies to indirect dependencies.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endfunction()

if(GPUPROF_BUILD_CLI)
  install(FILES lib/tools/run/startup/sitecustomize.py
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/gpuprof/startup)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  gpuprof_look_for_libraries_in(gpuprof_cli ${bin_to_lib} ${bin_to_lib}/gpuprof)
  install(TARGETS gpuprof_cli)
  install(DIRECTORY monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuprof)
  if(TARGET gpuprof_mpi_cli)
    gpuprof_look_for_libraries_in(gpuprof_mpi_cli ${bin_to_lib}/gpuprof)
    install(TARGETS gpuprof_mpi_cli)
  endif()
  install(TARGETS gpuprof_os gpuprof_preload DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  install(FILES README.md TYPE DOC)
  install(DIRECTORY docs TYPE DOC)
  set(modules ${CMAKE_INSTALL_DATADIR}/modulefiles/gpuprof)
  file(RELATIVE_PATH module_to_prefix ${CMAKE_INSTALL_FULL_DATADIR}/modulefiles/gpuprof ${CMAKE_INSTALL_PREFIX})
  configure_file(packaging/modulefile.in modulefile @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/modulefile DESTINATION ${modules} RENAME ${PROJECT_VERSION})
endif()

set(GPUPROF_LICENSES_DIR "" CACHE PATH "A folder of licenses to install, for the libraries that a package carries")
if(GPUPROF_LICENSES_DIR)
  install(DIRECTORY ${GPUPROF_LICENSES_DIR}/ DESTINATION ${CMAKE_INSTALL_DATADIR}/licenses/gpuprof)
endif()

# gpuprof_install_output(FOLDER FILE ARGUMENTS...) runs the gpuprof command with
# ARGUMENTS, and installs its output as FOLDER/FILE.
function(gpuprof_install_output folder file)
  set(output ${PROJECT_BINARY_DIR}/share/${file})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
  add_custom_command(OUTPUT ${output} COMMAND gpuprof_cli ${ARGN} > ${output} DEPENDS gpuprof_cli)
  add_custom_target(gpuprof_print_${file} ALL DEPENDS ${output})
  install(FILES ${output} DESTINATION ${folder})
endfunction()

if(GPUPROF_BUILD_CLI AND PROJECT_IS_TOP_LEVEL AND NOT SKBUILD AND NOT CMAKE_CROSSCOMPILING)
  gpuprof_install_output(${CMAKE_INSTALL_MANDIR}/man1 gpuprof.1 man)
  gpuprof_install_output(${CMAKE_INSTALL_DATADIR}/bash-completion/completions gpuprof completion bash)
  gpuprof_install_output(${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions _gpuprof completion zsh)
endif()
