# Diagnostics differ between compilers, so the cases run under the project's compiler and under the other family.
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  find_program(ACCY_OTHER_COMPILER NAMES g++)
else()
  find_program(ACCY_OTHER_COMPILER NAMES clang++-19 clang++)
endif()

set(includes ${PROJECT_SOURCE_DIR}/include ${Boost_INCLUDE_DIRS})
set(own ${CMAKE_CXX_COMPILER})
set(other ${ACCY_OTHER_COMPILER})
foreach(compiler IN ITEMS own other)
  set(test compile_errors_${compiler}_compiler)
  add_test(NAME ${test}
           COMMAND ${CMAKE_COMMAND} -DCOMPILER=${${compiler}} "-DINCLUDES=${includes}"
                   -DWORK=${CMAKE_CURRENT_BINARY_DIR}/${compiler} -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
  if(NOT ${compiler})
    set_tests_properties(${test} PROPERTIES DISABLED ON)
  endif()
endforeach()
