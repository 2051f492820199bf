// Records how the buffers of a call lie, each by itself and against each other.
#include "runtime/launch/call_layout.hpp"

namespace accy::detail {

CallLayout::CallLayout(const Call& call, const DeviceState& device, const jit::Arguments& arguments)
    : device_(&device), options_(call.options) {
  each_word(call, [&](std::int64_t word) { words_.push_back(word); });

  const std::vector<jit::Layout>& layouts = arguments.buffers;
  std::vector<jit::Footprint> bytes;
  bytes.reserve(layouts.size());
  for (const jit::Layout& layout : layouts) bytes.push_back(layout.footprint().shifted(-layout.offset));
  const auto written = [&](std::size_t k) { return call.kernel->signature.buffers[k].role != ir::BufferRole::in; };
  for (std::uint32_t second = 0; second < layouts.size(); ++second) {
    if (layouts[second].origin != second) {
      distances_.push_back(
          {layouts[second].origin, second, static_cast<std::uint64_t>(layouts[second].offset), 1, true});
    }
    for (std::uint32_t first = 0; first < second; ++first) {
      if (layouts[first].origin == layouts[second].origin || (!written(first) && !written(second))) continue;
      // The distances at which the two ranges of bytes would meet.
      const std::int64_t least = bytes[first].begin() - bytes[second].end() + 1;
      const std::int64_t beyond = bytes[first].end() - bytes[second].begin();
      if (least >= beyond) continue;
      distances_.push_back(
          {first, second, static_cast<std::uint64_t>(least), static_cast<std::uint64_t>(beyond - least), false});
    }
  }
}

}  // namespace accy::detail
