// That commands are ordered. Synchronization validation follows copies, but not what a shader reaches by address, so
// the barriers around launches are checked here.
#include <string>
#include <string_view>

#include "backends/kernels.hpp"
#include "backends/support.hpp"
#include "backends/vulkan/adapter.hpp"
#include "backends/vulkan/fixture.hpp"
#include "jit/commands.hpp"
#include "jit/settings.hpp"

namespace accy::test {
namespace {

namespace vulkan = backends::vulkan;

PFN_vkGetDeviceProcAddr real_find = nullptr;
/// A letter for each command, in the order of recording.
std::string recorded;

/// Notes a command, and passes it on.
template <char letter, class Function>
struct Spy;

template <char letter, class... Arguments>
struct Spy<letter, void (*)(Arguments...)> {
  static inline void (*real)(Arguments...) = nullptr;

  static PFN_vkVoidFunction before(PFN_vkVoidFunction function) {
    real = reinterpret_cast<decltype(real)>(function);
    return reinterpret_cast<PFN_vkVoidFunction>(+[](Arguments... arguments) {
      recorded += letter;
      real(arguments...);
    });
  }
};

PFN_vkCmdPipelineBarrier real_barrier = nullptr;

/// Notes only a barrier that orders all writes of shaders and copies before all their accesses.
void note_barrier(VkCommandBuffer commands, VkPipelineStageFlags from, VkPipelineStageFlags to, VkDependencyFlags flags,
                  std::uint32_t count, const VkMemoryBarrier* barriers, std::uint32_t, const VkBufferMemoryBarrier*,
                  std::uint32_t, const VkImageMemoryBarrier*) {
  constexpr VkFlags stages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  constexpr VkFlags accesses = writes | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
  if ((from & to & stages) == stages && count == 1 && (barriers->srcAccessMask & writes) == writes &&
      (barriers->dstAccessMask & accesses) == accesses)
    recorded += '|';
  real_barrier(commands, from, to, flags, count, barriers, 0, nullptr, 0, nullptr);
}

void drop_barrier(VkCommandBuffer, VkPipelineStageFlags, VkPipelineStageFlags, VkDependencyFlags, std::uint32_t,
                  const VkMemoryBarrier*, std::uint32_t, const VkBufferMemoryBarrier*, std::uint32_t,
                  const VkImageMemoryBarrier*) {}

template <PFN_vkCmdPipelineBarrier barrier>
std::unique_ptr<jit::Driver> open_spied() {
  vulkan::Instance instance = vulkan::open_instance();
  real_find = instance.vkGetDeviceProcAddr;
  instance.vkGetDeviceProcAddr = [](VkDevice device, const char* name) {
    const PFN_vkVoidFunction real = real_find(device, name);
    const std::string_view wanted = name;
    if (wanted == "vkCmdDispatch") return Spy<'D', PFN_vkCmdDispatch>::before(real);
    if (wanted == "vkCmdCopyBuffer") return Spy<'C', PFN_vkCmdCopyBuffer>::before(real);
    if (wanted == "vkCmdUpdateBuffer") return Spy<'U', PFN_vkCmdUpdateBuffer>::before(real);
    if (wanted != "vkCmdPipelineBarrier") return real;
    real_barrier = reinterpret_cast<PFN_vkCmdPipelineBarrier>(real);
    return reinterpret_cast<PFN_vkVoidFunction>(barrier);
  };
  return vulkan::open_driver(instance, vulkan::find_adapters(instance).front());
}

void copy_twice(jit::Driver& driver) {
  const DeviceBuffer buffer(driver, 16);
  const std::vector<jit::Command> commands(2, jit::CopyCommand{buffer.address() + 8, buffer.address(), 8});
  const auto baked = dynamic_cast<jit::CommandBaker&>(*driver.new_stream()).bake(commands);
}

auto load_spirv(jit::Driver& driver, const kir::Kernel& kernel) {
  return driver.load(compile(driver.compiler(), kernel, {.format = ArtifactFormat::spirv}).binary);
}

using VulkanOrdering = VulkanProcess;

TEST_F(VulkanOrdering, ABarrierPrecedesEveryLaunchAndCopy) {
  const auto driver = open_spied<note_barrier>();
  const auto few = load_spirv(*driver, advance(2));
  const auto many = load_spirv(*driver, weigh_words(100));
  const DeviceBuffer buffer(*driver, 64);
  std::vector<std::uint64_t> words(100);
  words[0] = buffer.address();
  std::byte host[8] = {};
  const auto stream = driver->new_stream();

  recorded.clear();
  stream->upload(buffer.address(), host);
  stream->launch(*few, 1, std::span(words).first(1));
  stream->launch(*many, 1, words);
  stream->copy(buffer.address() + 8, buffer.address(), 8);
  stream->download(host, buffer.address());
  EXPECT_EQ(recorded, "|C|DU|D|C|C");

  recorded.clear();
  const jit::Command commands[] = {jit::LaunchCommand{few.get(), 1, {buffer.address()}},
                                   jit::LaunchCommand{many.get(), 1, words},
                                   jit::CopyCommand{buffer.address() + 8, buffer.address(), 8}};
  const auto baked = dynamic_cast<jit::CommandBaker&>(*stream).bake(commands);
  EXPECT_EQ(recorded, "||DU|D|C");
}

TEST_F(VulkanOrdering, OnlyIndependentLaunchesGoWithoutABarrier) {
  const auto driver = open_spied<note_barrier>();
  const auto few = load_spirv(*driver, advance(2));
  const auto many = load_spirv(*driver, weigh_words(100));
  const DeviceBuffer buffer(*driver, 64);
  std::vector<std::uint64_t> words(100);
  words[0] = buffer.address();
  const auto stream = driver->new_stream();
  const auto other = driver->new_stream();
  const auto launch = [&](jit::Touch touch) {
    stream->launch_touching(*few, 1, std::span(words).first(1), {&touch, 1});
  };
  // What is recorded for `between`, and for a later launch, after one that reads 0 to 8 and one that writes 8 to 16.
  const auto then = [&](
                        jit::Touch last, const std::function<void()>& between = [] {}) {
    stream->launch(*few, 1, std::span(words).first(1));
    launch({0, 8, false});
    launch({8, 16, true});
    recorded.clear();
    between();
    launch(last);
    return recorded;
  };

  EXPECT_EQ(then({0, 8, false}), "D");
  EXPECT_EQ(then({16, 24, true}), "D");
  EXPECT_EQ(then({7, 8, true}), "|D");
  EXPECT_EQ(then({15, 24, false}), "|D");
  EXPECT_EQ(then({4, 40, true}), "|D");

  constexpr jit::Touch apart{32, 40, true};
  EXPECT_EQ(then(apart, [&] { stream->launch(*few, 1, std::span(words).first(1)); }), "|D|D");
  EXPECT_EQ(then(apart, [&] { stream->copy(buffer.address() + 8, buffer.address(), 8); }), "|C|D");
  EXPECT_EQ(then(apart, [&] { stream->launch_touching(*many, 1, words, {}); }), "U|DD");
  EXPECT_EQ(then(apart, [&] { stream->wait(*other->mark(false)); }), "|D");
  EXPECT_EQ(then(apart, [&] { std::ignore = stream->mark(true); }), "|D");
  const jit::Command commands[] = {jit::LaunchCommand{few.get(), 1, {buffer.address()}}};
  const auto baked = dynamic_cast<jit::CommandBaker&>(*stream).bake(commands);
  EXPECT_EQ(then(apart, [&] { baked->run(*stream); }), "|D");

  // The first two are forgotten only at a barrier.
  const auto launch_many = [&] {
    for (jit::Address at = 100; at < 300; ++at) launch({at, at + 1, true});
  };
  EXPECT_NE(then({8, 16, false}, launch_many).find("D|D"), std::string::npos);
  stream->synchronize();
}

TEST_F(VulkanOrdering, ValidationCatchesAMissingBarrierBetweenCopies) {
  if (!is_on(jit::Variable::vulkan_validation)) GTEST_SKIP() << "ACCY_VULKAN_VALIDATION is off";
  EXPECT_DEATH(copy_twice(*open_spied<drop_barrier>()), "Vulkan validation: .*[_-]AFTER[_-]WRITE");
}

}  // namespace
}  // namespace accy::test
