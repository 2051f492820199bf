// DLPack's header, with the versioned tensor of DLPack 1 where the installed header is older than that.
#pragma once

#include <cstdint>

#include <dlpack/dlpack.h>

#ifndef DLPACK_MAJOR_VERSION
struct DLManagedTensorVersioned {
  struct {
    std::uint32_t major;
    std::uint32_t minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned*);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif
