// The errors of views that other libraries have of a tensor.
#include <accy/interop/span.hpp>

#include "jit/text.hpp"

namespace accy::detail {

void require_host(const char* operation, const Device& device) {
  if (device.backend() == Backend::cpu) return;
  fail(ErrorCode::device_mismatch, operation, ": the host and ", device.name(), " do not share this memory; copy it");
}

void refuse_layout(const char* operation, const TensorRef& tensor, const char* wanted) {
  fail(ErrorCode::invalid_argument, operation, ": the shape ", tensor.shape(), " with strides ", tensor.strides(),
       " does not fit ", wanted);
}

}  // namespace accy::detail
