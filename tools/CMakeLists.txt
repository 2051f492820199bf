# The `accy` command. It links the shared library, so that its cached code and its measurements are an application's.
find_package(CLI11 2.1 REQUIRED CONFIG)

file(GLOB sources CONFIGURE_DEPENDS accy/*.cpp)
list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
add_library(accy_commands OBJECT ${sources})
accy_target_defaults(accy_commands)
target_include_directories(accy_commands PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src
                                                ${CMAKE_CURRENT_SOURCE_DIR}/accy)
target_compile_definitions(accy_commands PRIVATE ACCY_VERSION="${PROJECT_VERSION}")
target_link_libraries(accy_commands PUBLIC Boost::headers nlohmann_json::nlohmann_json PRIVATE CLI11::CLI11)
# Parsing flags and printing reports take no time, and would take long to optimise.
target_compile_options(accy_commands PRIVATE -O0)

accy_add_program(accy_command accy/main.cpp)
target_link_libraries(accy_command PRIVATE accy_commands)
file(RELATIVE_PATH libraries_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(accy_command PROPERTIES OUTPUT_NAME accy INSTALL_RPATH "$ORIGIN/${libraries_from_programs}"
                                              RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS accy_command)
