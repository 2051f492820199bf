# Finds what the library is built from. Nothing here installs or downloads anything: `./dev setup` does.
find_package(Threads REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG)
find_package(TBB REQUIRED CONFIG)
find_package(nlohmann_json 3.11 REQUIRED CONFIG)
find_package(SPIRV-Tools-opt REQUIRED CONFIG)

# Only headers: the Vulkan loader, like the CUDA driver and NVRTC, is opened at run time.
find_path(ACCY_VULKAN_HEADERS vulkan/vulkan_core.h HINTS $ENV{VULKAN_SDK}/include REQUIRED)
find_path(ACCY_SPIRV_HEADERS spirv/unified1/spirv.hpp11 HINTS $ENV{VULKAN_SDK}/include REQUIRED)

# LLVM's package accepts only an exact version, so the least one is checked here.
file(GLOB accy_llvm_prefixes /usr/lib/llvm-19 /usr/lib/llvm-2[0-9])
find_package(LLVM REQUIRED CONFIG HINTS ${accy_llvm_prefixes})
if(LLVM_VERSION_MAJOR LESS 19)
  set(accy_old_llvm ${LLVM_DIR})
  unset(LLVM_DIR CACHE)
  message(FATAL_ERROR "accy needs LLVM 19 or later, and found ${LLVM_VERSION} in ${accy_old_llvm}. "
                      "Install llvm-19-dev, or set LLVM_DIR.")
endif()
llvm_map_components_to_libnames(accy_llvm_libraries orcjit native passes)
