# accy's side of the benchmarks. `run.py` builds the peers itself, for the machine that runs them.
file(GLOB harness CONFIGURE_DEPENDS harness/*.cpp)
file(GLOB sides CONFIGURE_DEPENDS accy_*.cpp)
accy_add_program(accy_bench ${sides} ${harness})
target_include_directories(accy_bench PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(accy_bench PRIVATE -O3)
target_link_libraries(accy_bench PRIVATE Threads::Threads)

add_subdirectory(gpt2)
add_subdirectory(jit)

if(NOT BUILD_TESTING)
  set_target_properties(accy_bench PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

find_package(Python3 3.10 COMPONENTS Interpreter)
if(Python3_FOUND)
  accy_add_test(benchmarks_run ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py cpu --sides accy --shrink 16
                --seconds 0.001 --turns 2 --accy $<TARGET_FILE:accy_bench> --out trial --cache trial)
endif()

# Never built: it only tells clang-tidy and editors how to read the peers.
file(GLOB peers CONFIGURE_DEPENDS peers/*.cpp)
add_library(accy_bench_peers OBJECT EXCLUDE_FROM_ALL ${peers})
accy_target_defaults(accy_bench_peers)
target_include_directories(accy_bench_peers PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(accy_bench_peers SYSTEM PRIVATE /usr/include/eigen3)
target_compile_options(accy_bench_peers PRIVATE -Wno-unknown-pragmas)
