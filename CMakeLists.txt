cmake_minimum_required(VERSION 3.25)
project(accy VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Inline array kernels, compiled at run time for CPUs, CUDA and Vulkan")

option(BUILD_TESTING "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ACCY_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(src)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
