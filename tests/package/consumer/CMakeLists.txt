# A user's project: every program in tests/programs, built against an installed accy.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)
find_package(accy 0.1 REQUIRED)

file(GLOB programs ../../programs/*.cpp)
foreach(program IN LISTS programs)
  cmake_path(GET program STEM name)
  add_executable(${name} ${program})
  target_compile_options(${name} PRIVATE -Wall -Wextra -Werror)
  target_link_libraries(${name} PRIVATE accy::accy)
endforeach()
