# Installs the build, and uses what was installed as another project would.
set(check ${CMAKE_CURRENT_SOURCE_DIR}/check.sh)
set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
set(tools ${CMAKE_COMMAND} -E env CMAKE=${CMAKE_COMMAND} CPACK=${CMAKE_CPACK_COMMAND} CXX=${CMAKE_CXX_COMPILER}
          OTHER_CXX=${ACCY_OTHER_COMPILER} "CXXFLAGS=${CMAKE_CXX_FLAGS}")

set(steps install exports dependencies headers find_package pkg_config deb tarball)
if(ACCY_BUILD_COMMAND)
  list(APPEND steps command)
endif()
foreach(step IN LISTS steps)
  accy_add_test(package_${step} ${tools} ${check} ${step} ${PROJECT_BINARY_DIR} ${prefix} ${CMAKE_INSTALL_LIBDIR})
  if(step STREQUAL install)
    set_tests_properties(package_${step} PROPERTIES FIXTURES_SETUP installed)
  else()
    set_tests_properties(package_${step} PROPERTIES FIXTURES_REQUIRED installed)
  endif()
endforeach()

# The same programs against the build tree, on request: `program_arrays` and so on.
file(GLOB programs CONFIGURE_DEPENDS ../programs/*.cpp)
foreach(program IN LISTS programs)
  cmake_path(GET program STEM name)
  accy_add_program(program_${name} EXCLUDE_FROM_ALL ${program})
endforeach()
