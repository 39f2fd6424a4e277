# Finds CUPTI's headers, and sets gpuprof_cupti_includes if there are any. No
# NVIDIA library is linked: they are loaded at run time.

# The include folders of NVIDIA's wheels for one CUDA version, if fetched.
function(gpuprof_fetched_cupti_includes version out)
  file(GLOB folders ${GPUPROF_DEPS_DIR}/cupti-${version}/nvidia/*/include)
  set(${out} ${folders} PARENT_SCOPE)
endfunction()

# Those that pip has put beside a wheel's build, as pyproject.toml asks.
set(gpuprof_includes_from_pip "")
if(SKBUILD)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import nvidia; print(*nvidia.__path__, sep=';', end='')"
    OUTPUT_VARIABLE folders ERROR_QUIET)
  foreach(folder IN LISTS folders)
    file(GLOB found ${folder}/*/include/cupti_activity.h)
    list(TRANSFORM found REPLACE "/[^/]*$" "")
    list(APPEND gpuprof_includes_from_pip ${found})
  endforeach()
endif()

set(gpuprof_cupti_includes "")
set(why_off "GPUPROF_WITH_CUPTI is off")
if(GPUPROF_WITH_CUPTI)
  set(why_off "found no CUPTI headers of CUDA 12 or 13, which ./dev setup fetches")
  find_package(CUDAToolkit 12 QUIET)
  if(CUDAToolkit_FOUND)
    find_path(GPUPROF_CUPTI_INCLUDE_DIR cupti_activity.h
              HINTS ${CUDAToolkit_INCLUDE_DIRS}
                    ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include)
  endif()
  if(CUDAToolkit_FOUND AND GPUPROF_CUPTI_INCLUDE_DIR)
    set(gpuprof_cupti_includes ${GPUPROF_CUPTI_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
  else()
    gpuprof_fetched_cupti_includes(13.0 gpuprof_cupti_includes)
  endif()
  if(NOT gpuprof_cupti_includes)
    set(gpuprof_cupti_includes ${gpuprof_includes_from_pip})
  endif()
endif()
gpuprof_feature("GPU recording" gpuprof_cupti_includes "${why_off}")

# Sets `out` if those include folders are new enough for hardware counters.
function(gpuprof_has_counters out)
  list(TRANSFORM ARGN APPEND /cupti_range_profiler.h OUTPUT_VARIABLE headers)
  file(GLOB found ${headers} "")
  set(${out} "${found}" PARENT_SCOPE)
endfunction()
gpuprof_has_counters(gpuprof_have_counters ${gpuprof_cupti_includes})
gpuprof_feature("Hardware counters" gpuprof_have_counters
  "found no CUPTI headers of CUDA 12.6 update 2 or later")

# nvprof's files give a call as a number, which only CUPTI's headers explain.
# This writes a line {IS_DRIVER, NUMBER, "NAME"}, for each.
function(gpuprof_write_call_names file)
  set(lines "")
  foreach(folder IN LISTS gpuprof_cupti_includes)
    file(GLOB headers ${folder}/cupti_runtime_cbid.h ${folder}/cupti_driver_cbid.h)
    foreach(header IN LISTS headers)
      file(STRINGS ${header} entries REGEX "_TRACE_CBID_cu")
      foreach(entry IN LISTS entries)
        if(entry MATCHES "CUPTI_([A-Z]+)_TRACE_CBID_([A-Za-z0-9_]+) *= *([0-9]+)")
          set(driver false)
          if(CMAKE_MATCH_1 STREQUAL DRIVER)
            set(driver true)
          endif()
          string(APPEND lines "{${driver}, ${CMAKE_MATCH_3}, \"${CMAKE_MATCH_2}\"},\n")
        endif()
      endforeach()
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT ${file} CONTENT "${lines}")
endfunction()
