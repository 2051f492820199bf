// The list of back ends that are compiled in.
#include <array>

#include "backends/cpu/backend.hpp"
#include "backends/cuda/backend.hpp"
#include "backends/vulkan/backend.hpp"
#include "jit/backend.hpp"

namespace accy::jit {

std::span<BackendFactory* const> backends() {
  using namespace accy::backends;
  static const std::array factories{&cpu_backend(), &cuda_backend(), &vulkan_backend()};
  return factories;
}

}  // namespace accy::jit
