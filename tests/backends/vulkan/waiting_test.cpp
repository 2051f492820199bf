// That a thread polls a GPU before it sleeps, and stops polling one that takes long.
#include <cstdint>
#include <string_view>
#include <utility>

#include "backends/support.hpp"
#include "backends/vulkan/adapter.hpp"
#include "backends/vulkan/fixture.hpp"

namespace accy::test {
namespace {

namespace vulkan = backends::vulkan;

PFN_vkGetDeviceProcAddr real_find = nullptr;
PFN_vkGetSemaphoreCounterValue real_poll = nullptr;
/// So many of this thread's polls are still to find that nothing has finished.
thread_local std::int64_t stale_polls = 0;

VkResult poll(VkDevice device, VkSemaphore semaphore, std::uint64_t* value) {
  const VkResult result = real_poll(device, semaphore, value);
  if (stale_polls > 0) {
    --stale_polls;
    *value = 0;
  }
  return result;
}

/// Waits for a copy, and gives how many of the `stale` polls that took.
std::int64_t polls_of_wait(bool emulated, std::int64_t stale) {
  vulkan::Instance instance = vulkan::open_instance();
  real_find = instance.vkGetDeviceProcAddr;
  instance.vkGetDeviceProcAddr = [](VkDevice device, const char* name) {
    const PFN_vkVoidFunction real = real_find(device, name);
    if (std::string_view(name) != "vkGetSemaphoreCounterValue") return real;
    real_poll = reinterpret_cast<PFN_vkGetSemaphoreCounterValue>(real);
    return reinterpret_cast<PFN_vkVoidFunction>(poll);
  };
  vulkan::Adapter adapter = vulkan::find_adapters(instance).front();
  adapter.profile.emulated = emulated;
  const auto driver = vulkan::open_driver(instance, adapter);
  const DeviceBuffer buffer(*driver, 16);
  const auto stream = driver->new_stream();
  stream->copy(buffer.address() + 8, buffer.address(), 8);
  stale_polls = stale;
  stream->synchronize();
  return stale - std::exchange(stale_polls, 0);
}

using VulkanWaiting = VulkanProcess;

TEST_F(VulkanWaiting, PollsOnlyARealGpu) {
  EXPECT_EQ(polls_of_wait(false, 1), 1);
  EXPECT_EQ(polls_of_wait(true, 1), 0);
}

TEST_F(VulkanWaiting, SleepsInTheEnd) {
  constexpr std::int64_t seconds_of_polls = 20'000'000;
  EXPECT_LT(polls_of_wait(false, seconds_of_polls), seconds_of_polls);
}

}  // namespace
}  // namespace accy::test
