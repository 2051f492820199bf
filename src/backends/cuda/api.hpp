// The part of CUDA's driver API that accy calls, declared here so that building needs no toolkit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "backends/shared_library.hpp"

// The handles have CUDA's own tags, so a caller's `CUstream` needs no cast.
struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUmod_st;
struct CUstream_st;

namespace accy::backends::cuda {

enum class Status : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_ready = 600,
};

enum class DeviceAttribute : int {
  threads_per_block = 1,
  multiprocessors = 16,
  l2_bytes = 38,
  major = 75,
  minor = 76,
  shared_bytes_per_multiprocessor = 81,
  shared_bytes_per_block = 97,
};

enum class FunctionAttribute : int { virtual_architecture = 5, dynamic_shared_bytes = 8 };
enum class PointerAttribute : int { memory_type = 2, device_pointer = 3 };
enum class StreamFlags : unsigned { non_blocking = 1 };
enum class CaptureMode : int { relaxed = 2 };
enum class HostFlags : unsigned { portable_and_mapped = 3 };
enum class EventFlags : unsigned { timed = 0, untimed = 2 };

enum class MapElement : int { bits16 = 1, tf32 = 11 };
enum class MapInterleave : int { none = 0 };
enum class MapSwizzle : int { bytes128 = 3 };
enum class MapPromotion : int { bytes128 = 2 };
enum class MapFill : int { zeros = 0 };

using DevicePointer = unsigned long long;

struct alignas(64) TensorMap {
  std::uint64_t opaque[16];
};

/// The launch attribute that lets a kernel start before the one ahead of it in the stream has finished.
struct EarlyStart {
  int id = 6;
  alignas(8) int allowed[16] = {1};
};

struct LaunchShape {
  unsigned groups[3];
  unsigned threads[3];
  unsigned shared_bytes;
  CUstream_st* stream;
  const EarlyStart* attributes;
  unsigned attribute_count;
};

struct Api {
  SharedLibrary library;

  Status (*init)(unsigned flags) = library["cuInit"];
  Status (*error_string)(Status, const char**) = library["cuGetErrorString"];
  Status (*driver_version)(int*) = library["cuDriverGetVersion"];

  Status (*device_count)(int*) = library["cuDeviceGetCount"];
  Status (*device_get)(int* device, int ordinal) = library["cuDeviceGet"];
  Status (*device_name)(char*, int length, int device) = library["cuDeviceGetName"];
  Status (*device_memory)(std::size_t*, int device) = library["cuDeviceTotalMem_v2"];
  Status (*device_attribute)(int*, DeviceAttribute, int device) = library["cuDeviceGetAttribute"];

  Status (*context_retain)(CUctx_st**, int device) = library["cuDevicePrimaryCtxRetain"];
  Status (*context_release)(int device) = library["cuDevicePrimaryCtxRelease_v2"];
  Status (*context_current)(CUctx_st**) = library["cuCtxGetCurrent"];
  Status (*context_push)(CUctx_st*) = library["cuCtxPushCurrent_v2"];
  Status (*context_pop)(CUctx_st**) = library["cuCtxPopCurrent_v2"];

  Status (*module_load)(CUmod_st**, const void* image) = library["cuModuleLoadData"];
  Status (*module_unload)(CUmod_st*) = library["cuModuleUnload"];
  Status (*module_function)(CUfunc_st**, CUmod_st*, const char* name) = library["cuModuleGetFunction"];
  Status (*function_set)(CUfunc_st*, FunctionAttribute, int) = library["cuFuncSetAttribute"];
  Status (*function_get)(int*, FunctionAttribute, CUfunc_st*) = library["cuFuncGetAttribute"];
  Status (*launch)(const LaunchShape*, CUfunc_st*, const void** parameters, void** extra) = library["cuLaunchKernelEx"];
  Status (*encode_map)(TensorMap*, MapElement, unsigned rank, DevicePointer, const std::uint64_t* extents,
                       const std::uint64_t* strides, const unsigned* box, const unsigned* steps, MapInterleave,
                       MapSwizzle, MapPromotion, MapFill) = library["cuTensorMapEncodeTiled"];

  Status (*allocate)(DevicePointer*, std::size_t) = library["cuMemAlloc_v2"];
  Status (*release)(DevicePointer) = library["cuMemFree_v2"];
  Status (*allocate_host)(std::byte**, std::size_t, HostFlags) = library["cuMemHostAlloc"];
  Status (*release_host)(std::byte*) = library["cuMemFreeHost"];
  Status (*pointer_attributes)(unsigned count, const PointerAttribute*, void* const* values,
                               DevicePointer) = library["cuPointerGetAttributes"];
  Status (*upload)(DevicePointer, const void*, std::size_t, CUstream_st*) = library["cuMemcpyHtoDAsync_v2"];
  Status (*download)(void*, DevicePointer, std::size_t, CUstream_st*) = library["cuMemcpyDtoHAsync_v2"];
  Status (*copy)(DevicePointer to, DevicePointer from, std::size_t, CUstream_st*) = library["cuMemcpyAsync"];

  Status (*stream_create)(CUstream_st**, StreamFlags) = library["cuStreamCreate"];
  Status (*stream_destroy)(CUstream_st*) = library["cuStreamDestroy_v2"];
  Status (*stream_context)(CUstream_st*, CUctx_st**) = library["cuStreamGetCtx"];
  Status (*stream_wait)(CUstream_st*, CUevent_st*, unsigned flags) = library["cuStreamWaitEvent"];
  Status (*stream_synchronize)(CUstream_st*) = library["cuStreamSynchronize"];

  Status (*capture_begin)(CUstream_st*, CaptureMode) = library["cuStreamBeginCapture_v2"];
  Status (*capture_end)(CUstream_st*, CUgraph_st**) = library["cuStreamEndCapture"];
  Status (*graph_destroy)(CUgraph_st*) = library["cuGraphDestroy"];
  Status (*graph_instantiate)(CUgraphExec_st**, CUgraph_st*,
                              unsigned long long flags) = library["cuGraphInstantiateWithFlags"];
  Status (*instance_launch)(CUgraphExec_st*, CUstream_st*) = library["cuGraphLaunch"];
  Status (*instance_destroy)(CUgraphExec_st*) = library["cuGraphExecDestroy"];

  Status (*event_create)(CUevent_st**, EventFlags) = library["cuEventCreate"];
  Status (*event_destroy)(CUevent_st*) = library["cuEventDestroy_v2"];
  Status (*event_record)(CUevent_st*, CUstream_st*) = library["cuEventRecord"];
  Status (*event_query)(CUevent_st*) = library["cuEventQuery"];
  Status (*event_synchronize)(CUevent_st*) = library["cuEventSynchronize"];
  Status (*event_milliseconds)(float*, CUevent_st* start, CUevent_st* end) = library["cuEventElapsedTime"];

  /// Throws the `Error` that stands for any `status` but success. `action` completes "could not".
  void check(Status status, const char* action) const {
    if (status != Status::success) raise(status, action);
  }
  [[noreturn]] void raise(Status status, const char* action) const;
};

/// Opens and initialises the driver, or throws `device_unavailable` with what to install.
Api open_api(const std::string& library = "libcuda.so.1");

/// A device's primary context.
struct Context {
  const Api& api;
  CUctx_st* handle;
};

/// Makes a context current, and then puts back the one that the thread had.
class ContextScope {
 public:
  explicit ContextScope(const Context& context);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  const Api& api_;
  bool pushed_ = false;
};

}  // namespace accy::backends::cuda
