# Registers tests with CTest under the labels that docs/testing.md explains.

# gpuprof_add_gtests(TARGET PREFIX [SLOW PATTERNS...] [TIMED PATTERNS...] [PROPERTIES ...])
# registers the GoogleTest tests of TARGET as PREFIX.SUITE.NAME. Tests that match a SLOW
# or TIMED pattern get that label, and timed tests run alone.
function(gpuprof_add_gtests target prefix)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "" "SLOW;TIMED;PROPERTIES")
  list(JOIN given_SLOW : slow)
  list(JOIN given_TIMED : timed)
  set(common TEST_PREFIX ${prefix}. DISCOVERY_TIMEOUT 60)
  # gtest_discover_tests cannot pass on a list, so two labels are joined with a dash.
  if(NOT slow STREQUAL "*")
    gtest_discover_tests(${target} ${common} TEST_FILTER "-${slow}:${timed}"
                         PROPERTIES LABELS core ${given_PROPERTIES})
  endif()
  if(slow)
    gtest_discover_tests(${target} ${common} TEST_FILTER ${slow}
                         PROPERTIES LABELS core-slow ${given_PROPERTIES})
  endif()
  if(timed)
    gtest_discover_tests(${target} ${common} TEST_FILTER ${timed}
                         PROPERTIES LABELS core-timed RUN_SERIAL ON ${given_PROPERTIES})
  endif()
endfunction()

# gpuprof_add_pytests(FILE PYTEST...) registers up to three CTest tests for a
# pytest file: one for its ordinary tests, one for those marked timed, and one
# for those marked soak (long-running). PYTEST is the command that runs pytest.
# At run time, conftest.py deselects the tests whose labels were not requested.
function(gpuprof_add_pytests source)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(REGEX MATCHALL "mark\\.(mpi|browser|tools|python|timed|soak)" marks "${text}")
  list(TRANSFORM marks REPLACE "^mark\\." "")
  list(REMOVE_DUPLICATES marks)
  set(needs core ${marks})
  list(REMOVE_ITEM needs timed soak)

  set(choice_usual "not timed and not soak")
  set(choice_timed "timed and not soak")
  set(choice_soak soak)
  cmake_path(GET source STEM stem)
  foreach(group usual timed soak)
    string(REGEX REPLACE ^test_ e2e. name ${stem})
    set(labels ${needs})
    if(group IN_LIST marks)
      string(APPEND name .${group})
      list(APPEND labels ${group})
    elseif(NOT group STREQUAL usual)
      continue()
    endif()
    add_test(NAME ${name} COMMAND ${ARGN} -q -p no:cacheprovider -m ${choice_${group}}
             --junit-xml=${PROJECT_BINARY_DIR}/results/${name}.xml ${source})
    set_tests_properties(${name} PROPERTIES LABELS "${labels}"
      ENVIRONMENT "GPUPROF_TEST_BUILD=${PROJECT_BINARY_DIR};GPUPROF_TEST_SANITIZE=${GPUPROF_SANITIZE}")
    if(group STREQUAL timed)
      set_tests_properties(${name} PROPERTIES RUN_SERIAL ON)
    elseif(group STREQUAL soak)
      set_tests_properties(${name} PROPERTIES TIMEOUT 3600)
    endif()
  endforeach()
endfunction()
