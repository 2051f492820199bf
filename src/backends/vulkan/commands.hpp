// The commands that a stream's batches and baked command buffers have in common.
#pragma once

#include <cstdint>
#include <span>

#include "backends/vulkan/memory.hpp"
#include "backends/vulkan/pipeline.hpp"

namespace accy::backends::vulkan {

/// What follows sees the writes of all that the queue was given before.
void record_barrier(const Device& device, VkCommandBuffer commands);

/// The pipeline is bound. `spilled` holds the words that its push constants have no room for, if there are any.
void record_dispatch(const Device& device, VkCommandBuffer commands, const Pipeline& pipeline, std::int64_t groups,
                     std::span<const std::uint64_t> words, jit::Address spilled);

void record_copy(const Device& device, VkCommandBuffer commands, Place to, Place from, std::size_t bytes);

}  // namespace accy::backends::vulkan
