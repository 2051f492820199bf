// Streams of a Vulkan device.
#pragma once

#include <memory>

#include "backends/vulkan/device.hpp"
#include "backends/vulkan/memory.hpp"
#include "jit/backend.hpp"

namespace accy::backends::vulkan {

std::unique_ptr<jit::Stream> create_stream(Device& device, Allocator& allocator);

}  // namespace accy::backends::vulkan
