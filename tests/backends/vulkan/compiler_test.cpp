// Generated SPIR-V is valid for devices other than those at hand.
#include "backends/vulkan/compiler.hpp"

#include "backends/errors.hpp"
#include "backends/kernels.hpp"
#include "backends/support.hpp"
#include "backends/vulkan/api.hpp"
#include "backends/vulkan/backend.hpp"

namespace accy::test {
namespace {

using detail::bit;

std::unique_ptr<jit::Compiler> typical() { return backends::vulkan_backend().cross_compiler(Target::vulkan()); }

std::string listing(const jit::Compiler& compiler, const kir::Kernel& kernel) {
  return compile(compiler, kernel, {.format = ArtifactFormat::spirv, .with_listing = true}).listing;
}

void expect_valid_modules(const jit::Compiler& compiler) {
  for (const kir::Kernel& kernel : every_kernel(compiler.profile())) {
    const Artifact module = compile(compiler, kernel, {.format = compiler.format()}).binary.artifact;
    EXPECT_TRUE(module.code.starts_with("\x03\x02\x23\x07")) << kernel.name;
  }
}

TEST(VulkanCompiler, BuildsEveryKernelWithNoOptionalFeature) {
  EXPECT_FALSE(typical()->profile().supports(Feature::subgroup_shuffle));
  expect_valid_modules(*typical());
}

TEST(VulkanCompiler, BuildsEveryKernelWithAllOptionalFeatures) {
  DeviceProfile profile = backends::vulkan::typical_profile();
  profile.feature_bits |= bit(Feature::subgroup_shuffle) | bit(Feature::fused_multiply_add) | bit(Feature::subnormals) |
                          bit(Feature::atomic_i64) | bit(Feature::atomic_add_f32) | bit(Feature::atomic_add_f64);
  profile.subgroup_size = 32;
  constexpr std::uint32_t all = 16 + 32 + 64;
  const auto compiler = backends::vulkan::make_compiler(profile, {32, all, all, all});
  expect_valid_modules(*compiler);
  const std::string code = listing(*compiler, every_op(DType::f16, Math::exact));
  EXPECT_EQ(code.find("%half"), std::string::npos) << "drivers may drop a conversion to f16";
  for (const char* part : {"DenormPreserve 32", "RoundingModeRTE 32", "SignedZeroInfNanPreserve 64"}) {
    EXPECT_NE(code.find(part), std::string::npos) << part;
  }
}

TEST(VulkanCompiler, MovesNarrowElementsInWideAccesses) {
  const std::string code = listing(*typical(), reverse_runs(DType::u8, 16, 64, 1024));
  for (const char* part : {"OpLoad %v4uint", "Aligned 16", "NonWritable", "Nontemporal", "MakePointerAvailable"}) {
    EXPECT_NE(code.find(part), std::string::npos) << part;
  }
}

TEST(VulkanCompiler, TakesArgumentsUpToTheLimit) {
  EXPECT_FALSE(listing(*typical(), weigh_words(8192)).empty());
  EXPECT_TRUE(
      fails_with(ErrorCode::limit_exceeded, "8193 words of arguments", [] { listing(*typical(), weigh_words(8193)); }));
}

TEST(VulkanSetUp, SaysWhatToInstall) {
  EXPECT_TRUE(fails_with(ErrorCode::device_unavailable, "install libvulkan1",
                         [] { backends::vulkan::open_instance("libaccy-absent.so"); }));
  EXPECT_TRUE(fails_with(ErrorCode::device_unavailable, "mesa-vulkan-drivers",
                         [] { backends::vulkan::check(VK_ERROR_INCOMPATIBLE_DRIVER, "start"); }));
}

}  // namespace
}  // namespace accy::test
