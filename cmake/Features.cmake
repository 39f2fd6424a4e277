# Collects which optional features are on or off, and prints them after configuring.

# Records the feature `what` as on if the variable named by `switch` is true. Otherwise
# the list shows the reason `why_off`.
function(gpuprof_feature what switch why_off)
  if(${switch})
    set(line "  on   ${what}")
  else()
    set(line "  off  ${what}: ${why_off}")
  endif()
  set_property(GLOBAL APPEND PROPERTY gpuprof_features "${line}")
endfunction()

function(gpuprof_print_features)
  get_property(lines GLOBAL PROPERTY gpuprof_features)
  message(STATUS "gpuprof ${PROJECT_VERSION}")
  foreach(line IN LISTS lines)
    message(STATUS "${line}")
  endforeach()
endfunction()
