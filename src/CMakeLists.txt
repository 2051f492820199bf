# The library is built once as an archive, which tests of internals link, and then wrapped whole as the shared library.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(accy_internals STATIC ${sources})
accy_target_defaults(accy_internals)
set_target_properties(accy_internals PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                                VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(accy_internals PRIVATE -ffunction-sections -fdata-sections)
target_include_directories(accy_internals PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(accy_internals SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(accy_internals PUBLIC Boost::headers PRIVATE ${accy_llvm_libraries} SPIRV-Tools-opt
                                            Vulkan::Headers TBB::tbb Threads::Threads ${CMAKE_DL_LIBS})
