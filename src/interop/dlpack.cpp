// DLPack's numbers for devices and element types, and the ordering of work on a tensor that is lent.
#include <accy/interop/dlpack.hpp>

#include <algorithm>
#include <string>

#include <accy/interop/cuda.hpp>

#include "jit/layout.hpp"
#include "jit/text.hpp"
#include "runtime/capture.hpp"

namespace accy::detail {
namespace {

enum DeviceType : int { dl_cpu = 1, dl_cuda = 2, dl_cuda_host = 3, dl_cuda_managed = 13 };
enum TypeCode : int { dl_int = 0, dl_uint = 1, dl_float = 2, dl_bfloat = 4, dl_bool = 6 };

int code_of(DType dtype) {
  if (dtype == DType::boolean) return dl_bool;
  if (dtype == DType::bf16) return dl_bfloat;
  return is_float(dtype) ? dl_float : is_signed(dtype) ? dl_int : dl_uint;
}

bool holds(const DLPackKind& kind, DType dtype) {
  return kind.code == code_of(dtype) && kind.bits == 8 * size_of(dtype) && kind.lanes == 1;
}

std::string element_name(const DLPackKind& kind) {
  for (int k = 0; k < dtype_count; ++k) {
    if (holds(kind, static_cast<DType>(k))) return text(static_cast<DType>(k));
  }
  return text("type code ", kind.code, " with ", kind.bits, " bits and ", kind.lanes, " lanes");
}

Device device_of(const DLPackKind& kind) {
  if (kind.device_type == dl_cpu || kind.device_type == dl_cuda_host) return Device(host_device());
  if (kind.device_type == dl_cuda || kind.device_type == dl_cuda_managed) return device(text("cuda:", kind.device_id));
  fail(ErrorCode::capability_mismatch, "from_dlpack: device type ", kind.device_type, " is neither the CPU nor CUDA");
}

/// From a name such as `cuda` or `cuda:1`.
int ordinal_of(const DeviceState& device) {
  const std::size_t colon = device.name().find(':');
  return colon == std::string::npos ? 0 : std::stoi(device.name().substr(colon + 1));
}

}  // namespace

void refuse_dlpack_version(std::uint32_t major) {
  fail(ErrorCode::invalid_argument, "from_dlpack: the tensor is of DLPack ", major, ", and accy reads ", dlpack_major);
}

void refuse_null_dlpack() { fail(ErrorCode::invalid_argument, "from_dlpack: a null pointer"); }

Storage* import_dlpack(const DLPackImport& from, DType dtype, const ViewRef& view, std::shared_ptr<const void> owner) {
  if (!holds(from.kind, dtype)) {
    fail(ErrorCode::invalid_argument, "from_dlpack: the elements are ", element_name(from.kind), ", not ", dtype);
  }
  if (from.rank != static_cast<int>(view.shape.size())) {
    fail(ErrorCode::shape_mismatch, "from_dlpack: the rank is ", from.rank, ", not ", view.shape.size());
  }
  if (from.drops_const) {
    fail(ErrorCode::invalid_argument, "from_dlpack: the tensor is read-only; ask for const elements");
  }
  if (from.rank > 0 && from.shape == nullptr) fail(ErrorCode::invalid_argument, "from_dlpack: the shape is null");
  std::copy_n(from.shape, from.rank, view.shape.begin());
  jit::checked_count("from_dlpack", view.shape, size_of(dtype));
  if (from.strides != nullptr) {
    std::copy_n(from.strides, from.rank, view.strides.begin());
  } else {
    jit::set_row_major(view.shape, view.strides);
  }
  return borrow_storage(device_of(from.kind), from.address, dtype, view.shape, view.strides, std::move(owner));
}

DLPackExport export_dlpack(const TensorRef& tensor, const std::optional<Queue>& consumer, bool writable) {
  refuse_in_capture("to_dlpack");
  Storage& storage = *tensor.buffer.storage;
  const Device device(storage.device());
  if (consumer && consumer->device() != device) {
    fail(ErrorCode::device_mismatch, "to_dlpack: the tensor is on ", device.name(), ", and the queue on ",
         consumer->device().name());
  }
  DLPackKind kind{dl_cpu, 0, code_of(tensor.dtype), 8 * size_of(tensor.dtype)};
  if (storage.device().is_host()) return {kind, {}};
  if (device.backend() != Backend::cuda) {
    fail(ErrorCode::capability_mismatch, "to_dlpack: memory on ", device.name(),
         " cannot be shared; copy the tensor to the CPU");
  }
  kind.device_type = dl_cuda;
  kind.device_id = ordinal_of(storage.device());
  storage.doubts().check();
  const Queue queue = consumer ? *consumer : cuda::borrow_queue(device, nullptr);
  storage.read_after_writes(state_of(queue));
  storage.note_use(state_of(queue), writable);
  if (!consumer) state_of(queue).stream().synchronize();
  return {kind, queue};
}

}  // namespace accy::detail
