accy_add_program(docs_readme readme.cpp)
target_compile_options(docs_readme PRIVATE -O0)
accy_add_test(docs_readme docs_readme)

find_package(Python3 3.10 COMPONENTS Interpreter)
if(Python3_FOUND)
  accy_add_test(docs_snippets ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/snippets.py)
endif()

# The examples' folder as a project of its own, against the package that is installed for its tests.
accy_add_test(docs_examples_alone ${CMAKE_CTEST_COMMAND}
              --build-and-test ${PROJECT_SOURCE_DIR}/examples ${CMAKE_CURRENT_BINARY_DIR}/examples
              --build-generator ${CMAKE_GENERATOR} --build-target 01_first_kernel
              --build-options --fresh -DCMAKE_PREFIX_PATH=${PROJECT_BINARY_DIR}/tests/package/prefix
                              -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}"
              --test-command ${CMAKE_CTEST_COMMAND} -R 01_first_kernel --no-tests=error)
set_tests_properties(docs_examples_alone PROPERTIES FIXTURES_REQUIRED installed)
