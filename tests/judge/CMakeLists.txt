target_link_libraries(judge_seeing_test PRIVATE nlohmann_json::nlohmann_json)
# This registry takes the place of the library's.
target_sources(judge_planted_test PRIVATE planted/registry.cpp)
if(ACCY_BUILD_COMMAND)
  target_sources(judge_planted_test PRIVATE planted/command.cpp)
  target_link_libraries(judge_planted_test PRIVATE accy_commands)
endif()
