accy_add_program(accy_bench_jit main.cpp first_call.cpp service.cpp specialization.cpp)
set_target_properties(accy_bench_jit PROPERTIES EXCLUDE_FROM_ALL $<NOT:$<BOOL:${BUILD_TESTING}>>)

find_package(Python3 3.10 COMPONENTS Interpreter)
if(BUILD_TESTING AND Python3_FOUND)
  accy_add_test(benchmarks_jit_run ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py --devices cpu --no-peers
                --seconds 0.2 --launches 10000 --accy $<TARGET_FILE:accy_bench_jit> --out trial)
endif()
