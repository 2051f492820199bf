// A command buffer that is recorded once and run by any number of batches.
#pragma once

#include <optional>
#include <span>

#include "backends/vulkan/memory.hpp"
#include "jit/commands.hpp"

namespace accy::backends::vulkan {

class BakedBuffer {
 public:
  BakedBuffer(Device& device, Allocator& allocator, std::span<const jit::Command> commands);

  /// A secondary command buffer, which starts with a barrier.
  [[nodiscard]] VkCommandBuffer handle() const { return handle_; }

 private:
  void begin(Device& device);

  std::optional<Buffer> spill_;
  Owned<VkCommandPool> pool_;
  VkCommandBuffer handle_ = VK_NULL_HANDLE;
};

}  // namespace accy::backends::vulkan
