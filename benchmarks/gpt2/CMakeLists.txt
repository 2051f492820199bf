accy_add_program(accy_bench_gpt2 accy_side.cpp)
target_include_directories(accy_bench_gpt2 PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(accy_bench_gpt2 PRIVATE gpt2_model)
set_target_properties(accy_bench_gpt2 PROPERTIES EXCLUDE_FROM_ALL $<NOT:$<BOOL:${BUILD_TESTING}>>)
