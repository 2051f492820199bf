// Runs one small kernel, whose inputs are arguments so that the driver cannot fold them.
#include "backends/vulkan/probe.hpp"

#include <array>
#include <utility>

#include "backends/gpu/probe.hpp"
#include "backends/vulkan/compiler.hpp"
#include "jit/kir/builder.hpp"
#include "jit/text.hpp"

namespace accy::backends::vulkan {

using detail::bit;
using detail::to_bits;

namespace {

enum Argument : std::uint32_t { results, f32_step, f64_step, trip_count, argument_count };
enum Result : std::uint32_t { fused, trips, result_count };

/// (1 + step)(1 - step) rounds to 1, so only a fused operation leaves anything after subtracting 1.
kir::Value fuses(kir::Value step) {
  kir::Builder& builder = *step.builder;
  return builder.compute(kir::Op::fma, {1 + step, 1 - step, builder.real(step.type(), -1)}) < 0;
}

kir::Kernel probe_kernel(bool has_f64) {
  kir::Kernel kernel{.name = "probe"};
  kir::Builder builder(kernel);
  const auto number = [&](std::int64_t value) { return builder.integer({DType::i32}, value); };
  const kir::MemoryId out = builder.declare({.element = DType::i32, .word = results});

  kir::Value all_fuse = fuses(builder.argument(DType::f32, f32_step));
  if (has_f64) all_fuse = all_fuse & fuses(builder.argument(DType::f64, f64_step));
  builder.store(out, number(fused), where(all_fuse, number(1), 0));

  const kir::Local made = builder.local(number(0));
  builder.for_(number(0), builder.argument(DType::i32, trip_count), 1, [&](kir::Value k) { made.set(k + 1); });
  builder.store(out, number(trips), made.get());
  return kernel;
}

}  // namespace

DeviceProfile probe(jit::Driver& driver, const DeviceProfile& reported, const ShaderTarget& target) {
  DeviceProfile profile = reported;
  profile.feature_bits |= bit(Feature::fused_multiply_add);
  const auto compiler = make_compiler(profile, target);
  const kir::Kernel kernel = lower(probe_kernel(profile.supports(DType::f64)), compiler->dialect(), profile);
  const auto code = driver.load(compiler->compile(kernel, {.format = ArtifactFormat::spirv}).binary);

  std::array<std::int32_t, result_count> found{};
  const ProbeMemory owner(driver, sizeof found);
  const auto& memory = owner.address;
  if (!memory) detail::fail(ErrorCode::out_of_memory, "vulkan: ", profile.identity, " has no free memory");
  // Some versions of lavapipe end a thread's loops without a word after 2^16 - 1 iterations.
  const std::uint32_t wanted_trips = profile.emulated ? 1 << 17 : 0;
  const std::uint64_t words[argument_count] = {*memory, to_bits(0x1p-13F), to_bits(0x1p-28), wanted_trips};
  const auto stream = driver.new_stream();
  stream->launch(*code, 1, words);
  stream->download(std::as_writable_bytes(std::span(found)), *memory);

  if (found[fused] == 0) profile.feature_bits &= ~bit(Feature::fused_multiply_add);
  if (std::cmp_less(found[trips], wanted_trips)) profile.limits.loop_iterations = found[trips];
  profile.bytes_per_second = measure_bandwidth(driver, profile.emulated ? 0 : profile.last_level_bytes);
  return profile;
}

}  // namespace accy::backends::vulkan
