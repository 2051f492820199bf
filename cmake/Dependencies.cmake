# Finds what the library is built from. Nothing here installs or downloads anything.
find_package(Threads REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG)
find_package(TBB REQUIRED CONFIG)
find_package(SPIRV-Tools-opt REQUIRED CONFIG)
find_package(VulkanHeaders REQUIRED CONFIG)

file(GLOB accy_llvm_prefixes /usr/lib/llvm-19 /usr/lib/llvm-2[0-9])
find_package(LLVM REQUIRED CONFIG HINTS ${accy_llvm_prefixes})
if(LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "accy needs LLVM 19 or later, and found ${LLVM_VERSION}. Set LLVM_DIR to a newer one.")
endif()
llvm_map_components_to_libnames(accy_llvm_libraries orcjit native passes)
