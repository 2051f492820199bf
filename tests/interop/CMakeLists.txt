find_package(Eigen3 3.4 REQUIRED CONFIG)
find_path(ACCY_DLPACK_HEADERS dlpack/dlpack.h REQUIRED)
target_link_libraries(interop_test PRIVATE Eigen3::Eigen)
target_include_directories(interop_test SYSTEM PRIVATE ${ACCY_DLPACK_HEADERS})

# Python calls this library through ctypes, to exchange arrays and files with NumPy and PyTorch.
add_library(interop_bridge MODULE python/bridge.cpp)
accy_target_defaults(interop_bridge)
target_compile_options(interop_bridge PRIVATE -O0)
target_include_directories(interop_bridge PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(interop_bridge SYSTEM PRIVATE ${ACCY_DLPACK_HEADERS})
target_link_libraries(interop_bridge PRIVATE accy::accy)
set_target_properties(interop_bridge PROPERTIES BUILD_RPATH "$ORIGIN")

# The system's own Python is the one that its NumPy package serves.
find_program(ACCY_TEST_PYTHON python3 HINTS /usr/bin)
foreach(peer IN ITEMS numpy torch)
  accy_add_test(interop_${peer} ${ACCY_TEST_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/python/with_${peer}.py
                $<TARGET_FILE:interop_bridge>)
endforeach()
