include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gpuprof)
install(TARGETS gpuprof gpuprof_mpi gpuprof_mpi_front EXPORT gpuprof
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/gpuprof TYPE INCLUDE)
# A compiled module serves only its own compiler.
install(FILES bindings/fortran/gpuprof.f90 DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gpuprof)
install(FILES proto/trace.proto proto/control.proto
        DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuprof)
install(EXPORT gpuprof NAMESPACE gpuprof:: FILE gpuprofConfig.cmake
        DESTINATION ${package_dir})
# A program written for one release works with every later one.
write_basic_package_version_file(gpuprofConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/gpuprofConfigVersion.cmake DESTINATION ${package_dir})

# Both use relative paths, so that an installation can be moved.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/gpuprof.pc.in gpuprof.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gpuprof.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(GPUPROF_BUILD_CLI)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(gpuprof_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
  install(TARGETS gpuprof_cli)
  install(DIRECTORY monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuprof)
  if(TARGET gpuprof_mpi_cli)
    install(TARGETS gpuprof_mpi_cli)
  endif()
  install(TARGETS gpuprof_os gpuprof_preload DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
