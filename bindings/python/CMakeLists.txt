# Builds the extension module gpuprof._core, for a wheel, an installation or the build tree.

# A wheel's build finds the nanobind that pip installed for it.
if(NOT SKBUILD)
  file(GLOB fetched_nanobind ${GPUPROF_DEPS_DIR}/python/lib/*/site-packages/nanobind/cmake)
endif()
find_package(nanobind CONFIG REQUIRED HINTS ${fetched_nanobind})

set(arguments NB_SUPPRESS_WARNINGS NOMINSIZE core.cc events.cc scope.cc torch_modules.cc
    torch_operators.cc torch_scopes.cc)
if(SKBUILD_SABI_VERSION)
  # On Python's stable ABI, nanobind's own code comes from the package nanobind-backend.
  nanobind_add_module(_core ${arguments} old_libstdcxx.cc BACKEND_MODULE nanobind_backend)
else()
  nanobind_add_module(_core ${arguments} FREE_THREADED NB_DOMAIN gpuprof)
  get_target_property(libraries _core LINK_LIBRARIES)
  list(FILTER libraries INCLUDE REGEX ^nanobind)
  target_compile_options(${libraries} PRIVATE -w)
endif()
target_link_libraries(_core PRIVATE gpuprof)

if(SKBUILD)
  include(Wheel.cmake)
  return()
endif()

# Assemble the package from symbolic links, so that it can be imported from BUILD/python.
set(package ${PROJECT_BINARY_DIR}/python/gpuprof)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
add_dependencies(_core gpuprof_cli)
file(MAKE_DIRECTORY ${package})
file(GLOB parts CONFIGURE_DEPENDS gpuprof/*)
foreach(part IN LISTS parts ITEMS ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib
        ${PROJECT_SOURCE_DIR}/include)
  cmake_path(GET part FILENAME name)
  file(CREATE_LINK ${part} ${package}/${name} SYMBOLIC)
endforeach()

# Conda and Spack install the package into site-packages, apart from bin, include and lib.
set(GPUPROF_INSTALL_PYTHONDIR "" CACHE STRING "The site-packages folder, relative to the prefix")
if(GPUPROF_INSTALL_PYTHONDIR)
  set(destination ${GPUPROF_INSTALL_PYTHONDIR}/gpuprof)
  file(RELATIVE_PATH to_prefix /prefix/${destination} /prefix)
  file(CONFIGURE OUTPUT prefix.txt CONTENT ${to_prefix})
  gpuprof_look_for_libraries_in(_core ${to_prefix}/${CMAKE_INSTALL_LIBDIR})
  install(TARGETS _core DESTINATION ${destination})
  install(DIRECTORY gpuprof/ DESTINATION ${destination} PATTERN __pycache__ EXCLUDE)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/prefix.txt DESTINATION ${destination})
endif()
