target_sources(jit_random_test PRIVATE random/generator.cpp)
