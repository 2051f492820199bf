// The scales that a device, a tuning record and the trace counters put on costs. All are in basis points.
#include "jit/extract/context.hpp"

#include <algorithm>

#include <accy/ir/descriptor.hpp>

namespace accy::jit {
namespace {

constexpr std::uint64_t unit_scale = 10'000;

/// floor((a x b + bias) / 10,000), saturating. Splitting both factors at 10,000 keeps every partial product exact.
std::uint64_t scale(std::uint64_t a, std::uint64_t b, std::uint64_t bias) {
  const std::uint64_t low = a % unit_scale;
  const std::uint64_t from_low = low * (b / unit_scale) + (low * (b % unit_scale) + bias) / unit_scale;
  return detail::saturating_add(detail::saturating_multiply(a / unit_scale, b), from_low);
}

std::uint64_t device_scale(const NodeCost& cost, const ExtractionContext& context) {
  const std::uint64_t temperature = context.hot ? 5'000 : 15'000;
  const bool accelerated =
      cost.fp16_eligible && context.profile != nullptr && context.profile->supports(Feature::f16) &&
      (context.profile->supports(Feature::tensor_cores) || context.profile->supports(Feature::cooperative_matrix));
  return accelerated ? compose_scales(temperature, 2'500) : temperature;
}

std::uint64_t context_bias(const NodeCost& cost, const ExtractionContext& context) {
  std::uint64_t bias = unit_scale;
  if (const auto& record = context.record) {
    if (cost.constant && record->unroll > 1) bias = compose_scales(bias, 8'000);
    if (cost.fp16_eligible && std::ranges::max(record->tile) > 1) bias = compose_scales(bias, 9'500);
  }
  if (cost.constant && context.counters && should_speculate(*context.counters)) bias = compose_scales(bias, 7'000);
  return bias;
}

}  // namespace

std::uint64_t compose_scales(std::uint64_t a, std::uint64_t b) { return scale(a, b, 0); }

bool should_speculate(const TraceCounters& counters) {
  return counters.hits >= 8 && counters.confidence >= 6'000 &&
         compose_scales(counters.miss_ns, counters.confidence) > counters.compile_ns;
}

std::uint64_t scaled_cost(const NodeCost& cost, const ExtractionContext& context) {
  const std::uint64_t on_device = scale(cost.base, device_scale(cost, context), unit_scale / 2);
  const std::uint64_t bias = context_bias(cost, context);
  return bias < unit_scale ? std::max<std::uint64_t>(compose_scales(on_device, bias), 1) : on_device;
}

}  // namespace accy::jit
