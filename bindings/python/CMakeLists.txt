# Builds the extension module gpuprof._core, for a wheel or for use from the build tree.
file(GLOB fetched ${GPUPROF_DEPS_DIR}/python/lib/*/site-packages/nanobind/cmake)
find_package(nanobind CONFIG REQUIRED HINTS ${fetched})

nanobind_add_module(_core FREE_THREADED NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN gpuprof
                    core.cc scope.cc)
target_link_libraries(_core PRIVATE gpuprof)
get_target_property(libraries _core LINK_LIBRARIES)
list(FILTER libraries INCLUDE REGEX ^nanobind)
target_compile_options(${libraries} PRIVATE -w)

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
