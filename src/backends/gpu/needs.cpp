// Checks that a kernel suits its device.
#include "backends/gpu/needs.hpp"

#include <algorithm>
#include <string_view>

#include "jit/text.hpp"

namespace accy::backends {

using detail::fail;

namespace {

/// What the instruction needs and the device lacks, or nothing.
std::string_view lack_for(const kir::Instruction& instruction, const DeviceProfile& profile) {
  using kir::Kind;
  const DType type = instruction.type.element;
  const auto unless = [&](auto supported, std::string_view words) { return profile.supports(supported) ? "" : words; };
  if (type == DType::f64 && !profile.supports(type)) return "f64";
  switch (instruction.kind) {
    case Kind::atomic:
    case Kind::compare_exchange:
      if (type == DType::f32) return unless(Feature::atomic_add_f32, "atomic addition of f32");
      if (type == DType::f64) return unless(Feature::atomic_add_f64, "atomic addition of f64");
      return detail::size_of(type) == 8 ? unless(Feature::atomic_i64, "atomic operations on 64 bits") : "";
    case Kind::shuffle_xor:
    case Kind::shuffle_from: return unless(Feature::subgroup_shuffle, "shuffles");
    case Kind::ballot: return unless(Feature::subgroup_ballot, "ballots");
    case Kind::fragment: return unless(Feature::cooperative_matrix, "matrix fragments");
    case Kind::copy_async: return unless(Feature::async_copy, "asynchronous copies");
    case Kind::tile_copy: return unless(Feature::matrix_pipeline, "matrix pipeline");
    default: return {};
  }
}

}  // namespace

std::int64_t padded_bytes(const kir::Memory& memory) {
  return (std::max<std::int64_t>(memory.count, 1) * detail::size_of(memory.element) + 15) / 16 * 16;
}

jit::Binary describe(const kir::Kernel& kernel, const DeviceProfile& profile) {
  jit::Binary binary{.entry = kernel.name, .threads = kernel.threads, .argument_words = kernel.argument_words};
  for (const kir::Memory& memory : kernel.memories) {
    if (memory.space == kir::Space::shared) binary.shared_bytes += padded_bytes(memory);
  }
  binary.shared_bytes += 8 * std::ssize(kernel.pipeline.signals);
  binary.tile_maps = kernel.pipeline.maps;
  if (binary.threads > profile.limits.threads_per_group) {
    fail(ErrorCode::limit_exceeded, "a group of ", binary.threads, " threads is too large for ", profile.identity,
         ", which allows ", profile.limits.threads_per_group);
  }
  if (binary.shared_bytes > profile.limits.shared_bytes) {
    fail(ErrorCode::limit_exceeded, binary.shared_bytes, " bytes of shared memory are too many for ", profile.identity,
         ", which allows ", profile.limits.shared_bytes);
  }
  for (const kir::Instruction& instruction : kernel.code) {
    if (const std::string_view lack = lack_for(instruction, profile); !lack.empty())
      fail(ErrorCode::capability_mismatch, profile.identity, " has no ", lack, ", which a kernel needs");
  }
  return binary;
}

}  // namespace accy::backends
