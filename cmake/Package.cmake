# Configures cpack to make a Debian package and a relocatable tar archive.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The gpuprof project")
set(CPACK_PACKAGE_VENDOR gpuprof)
string(CONCAT CPACK_PACKAGE_DESCRIPTION
  "It records CUDA, MPI, NCCL, NVTX, OpenMP, OpenACC and OpenCL, and says\n"
  "where the time went and what to fix. This package has the command, the\n"
  "library and its headers.")
set(CPACK_PACKAGE_FILE_NAME gpuprof-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/FillArchive.cmake)
set(CPACK_GPUPROF_COMMAND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gpuprof)
set(CPACK_GPUPROF_LIBDIR ${CMAKE_INSTALL_LIBDIR})
include(CPack)
