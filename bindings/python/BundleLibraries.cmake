# At installation, copies the libraries that `command` needs into lib/bundled, with
# their licences where Debian keeps them. What every Linux has stays out.
set(prefix $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX})
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${command} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|z)\\.so")
list(FILTER libraries EXCLUDE REGEX "/libgpuprof[^/]*$")
file(MAKE_DIRECTORY ${prefix}/lib/bundled ${prefix}/share/licenses)
find_program(dpkg dpkg-query)
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} real)
  file(COPY_FILE ${real} ${prefix}/lib/bundled/${name})
  if(dpkg)
    cmake_path(GET real FILENAME name)
    execute_process(COMMAND ${dpkg} --search "*/${name}" OUTPUT_VARIABLE owner ERROR_QUIET)
    string(REGEX MATCH "^[^:,]+" owner "${owner}")
    if(owner AND EXISTS /usr/share/doc/${owner}/copyright)
      file(COPY_FILE /usr/share/doc/${owner}/copyright ${prefix}/share/licenses/${owner})
    endif()
  endif()
endforeach()

# So that -lgpuprof works without a link.
foreach(name gpuprof gpuprof_mpi)
  file(REMOVE ${prefix}/lib/lib${name}.so)
  file(WRITE ${prefix}/lib/lib${name}.so "INPUT(lib${name}.so.0)\n")
endforeach()
