# The sources are compiled once. Tests of internals link them as an archive, and everyone else as the shared library.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
set(dependencies ${accy_llvm_libraries} SPIRV-Tools-opt TBB::tbb nlohmann_json::nlohmann_json Threads::Threads
                 ${CMAKE_DL_LIBS})

add_library(accy_internals STATIC ${sources})
accy_target_defaults(accy_internals)
if(ACCY_PRECOMPILE_HEADERS)
  accy_precompile_headers(accy_internals)
endif()
# With them, g++ 12 wrongly finds a copy out of bounds where this file moves a string.
set_source_files_properties(jit/target.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(backends/cpu/object_file.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -fno-rtti)
set_target_properties(accy_internals PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                                VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(accy_internals PRIVATE -ffunction-sections -fdata-sections)
target_include_directories(accy_internals PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(accy_internals SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${ACCY_VULKAN_HEADERS}
                                                         ${ACCY_SPIRV_HEADERS})
target_link_libraries(accy_internals PUBLIC Boost::headers PRIVATE ${dependencies})
# The build id is part of the key of all cached code.
target_link_options(accy_internals INTERFACE LINKER:--gc-sections LINKER:--as-needed LINKER:--build-id=sha1)

set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
add_library(accy SHARED $<TARGET_OBJECTS:accy_internals>)
add_library(accy::accy ALIAS accy)
add_dependencies(accy accy_internals)
set_target_properties(accy PROPERTIES VERSION ${PROJECT_VERSION} LINK_DEPENDS ${exports} LINKER_LANGUAGE CXX
                                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(accy PUBLIC cxx_std_20)
target_include_directories(accy INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                          $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(accy PUBLIC Boost::headers PRIVATE ${dependencies})
# `--as-needed` drops libraries that only unused parts of LLVM call. `nodelete` is for the threads and fork handlers,
# which outlive any `dlclose`. runtime/lasting_statics.cpp says what `--wrap` is for.
target_link_options(accy PRIVATE LINKER:--version-script=${exports} LINKER:--exclude-libs,ALL LINKER:--gc-sections
                                 LINKER:--as-needed LINKER:-Bsymbolic-functions LINKER:-z,nodelete
                                 LINKER:--build-id=sha1 LINKER:--wrap=__cxa_atexit)
