// The part of a call that a plan depends on, and the check that another call has the same.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/launch/kernel_state.hpp"

namespace accy::detail {

class CallLayout {
 public:
  CallLayout(const Call& call, const DeviceState& device, const jit::Arguments& arguments);

  /// Equal for all calls that `matches` takes.
  static std::size_t hash(const Call& call, const DeviceState& device) {
    std::size_t hash = reinterpret_cast<std::uintptr_t>(call.options) + device.index();
    each_word(call, [&](std::int64_t word) { hash = (hash ^ (hash >> 32U) ^ word) * 0x9e3779b97f4a7c15ULL; });
    return hash;
  }

  [[nodiscard]] bool matches(const Call& call, const DeviceState& device) const {
    if (&device != device_ || call.options != options_) return false;
    const std::int64_t* expected = words_.data();
    std::int64_t difference = 0;
    each_word(call, [&](std::int64_t word) { difference |= word ^ *expected++; });
    if (difference != 0) return false;
    for (const Distance& distance : distances_) {
      const std::uint64_t apart = call.buffers[distance.second].address - call.buffers[distance.first].address;
      if ((apart - distance.least < distance.range) != distance.inside) return false;
    }
    return true;
  }

  [[nodiscard]] const DeviceState& device() const { return *device_; }
  [[nodiscard]] std::span<const std::int64_t> words() const { return words_; }

 private:
  /// Whether one buffer's address, less another's, lies within `range` of `least`.
  struct Distance {
    std::uint32_t first;
    std::uint32_t second;
    std::uint64_t least;
    std::uint64_t range;
    bool inside;
  };

  template <class Visit>
  static void each_word(const Call& call, const Visit& visit) {
    const ir::BufferParameter* parameter = call.kernel->signature.buffers.data();
    for (const BufferRef& buffer : call.buffers) {
      visit(jit::alignment_of(static_cast<std::int64_t>(buffer.address)));
      for (int axis = parameter++->rank; axis-- > 0;) {
        visit(buffer.shape[axis]);
        visit(buffer.strides[axis]);
      }
    }
    for (const std::uint32_t scalar : call.kernel->shaping_scalars)
      visit(static_cast<std::int64_t>(call.scalars[scalar]));
  }

  const DeviceState* device_;
  const CheckedOptions* options_;
  std::vector<std::int64_t> words_;
  std::vector<Distance> distances_;
};

}  // namespace accy::detail
