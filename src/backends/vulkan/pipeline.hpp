// A loaded kernel.
#pragma once

#include "backends/vulkan/device.hpp"
#include "jit/backend.hpp"

namespace accy::backends::vulkan {

class Pipeline final : public jit::Code {
 public:
  Pipeline(const Device& device, const jit::Binary& binary);

  [[nodiscard]] VkPipeline handle() const { return pipeline_.get(); }
  [[nodiscard]] const ArgumentLayout& arguments() const { return arguments_; }

 private:
  ArgumentLayout arguments_;
  Owned<VkPipeline> pipeline_;
};

}  // namespace accy::backends::vulkan
