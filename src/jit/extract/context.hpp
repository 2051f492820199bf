// What extraction knows beyond the e-graph, and how that scales the cost of a node.
#pragma once

#include <cstdint>
#include <optional>

#include <accy/runtime/profile.hpp>

namespace accy::jit {

/// The part of the last winning tuning record that bears on extraction.
struct TuningHints {
  int unroll = 1;
  int tile[3] = {1, 1, 1};
};

struct TraceCounters {
  std::uint64_t hits = 0;
  std::uint64_t confidence = 0;  ///< In basis points.
  std::uint64_t compile_ns = 0;
  std::uint64_t miss_ns = 0;
};

struct ExtractionContext {
  const DeviceProfile* profile = nullptr;  ///< Null for the conservative profile.
  bool hot = false;
  std::optional<TuningHints> record{};
  std::optional<TraceCounters> counters{};
};

/// The price of one node before the context has its say.
struct NodeCost {
  std::uint64_t base = 0;
  bool fp16_eligible = false;
  bool constant = false;  ///< Owes its form to a value that is known when the code is compiled.
};

/// floor(a x b / 10,000), or the greatest value where that does not fit.
std::uint64_t compose_scales(std::uint64_t a, std::uint64_t b);

bool should_speculate(const TraceCounters& counters);

/// The base cost under the device scale and the context bias.
std::uint64_t scaled_cost(const NodeCost& cost, const ExtractionContext& context);

}  // namespace accy::jit
