// Writes barriers, dispatches and copies into a command buffer.
#include "backends/vulkan/commands.hpp"

#include <algorithm>

namespace accy::backends::vulkan {

void record_barrier(const Device& device, VkCommandBuffer commands) {
  constexpr VkPipelineStageFlags stages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  constexpr VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                    .srcAccessMask = writes,
                                    .dstAccessMask = writes | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT};
  device.vkCmdPipelineBarrier(commands, stages, stages, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

void record_dispatch(const Device& device, VkCommandBuffer commands, const Pipeline& pipeline, std::int64_t groups,
                     std::span<const std::uint64_t> words, jit::Address spilled) {
  const ArgumentLayout& layout = pipeline.arguments();
  std::uint64_t constants[ShaderTarget::most_push_words];
  std::copy_n(words.begin(), layout.pushed, constants + 1);
  if (layout.spilled > 0) constants[1 + layout.pushed] = spilled;
  const std::int64_t most = device.adapter.properties.limits.maxComputeWorkGroupCount[0];
  for (std::int64_t first = 0; first < groups; first += most) {
    constants[0] = first;
    device.vkCmdPushConstants(commands, device.layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, 8 * layout.push_words(),
                              constants);
    device.vkCmdDispatch(commands, static_cast<std::uint32_t>(std::min(groups - first, most)), 1, 1);
  }
}

void record_copy(const Device& device, VkCommandBuffer commands, Place to, Place from, std::size_t bytes) {
  const VkBufferCopy region{.srcOffset = from.offset, .dstOffset = to.offset, .size = bytes};
  device.vkCmdCopyBuffer(commands, from.buffer, to.buffer, 1, &region);
}

}  // namespace accy::backends::vulkan
