// Counts agreement over a window of samples.
#include "jit/trace/stability.hpp"

#include <algorithm>

namespace accy::jit {
namespace {

constexpr std::size_t window = 32;
constexpr std::size_t fewest_samples = 4;
constexpr std::size_t most_values_of_a_scalar = 4;
constexpr std::uint64_t certain = 10'000;
constexpr std::uint64_t predictable = 6'000;

}  // namespace

bool holds(std::span<const Fact> facts, const Fields& fields) {
  return std::ranges::all_of(
      facts, [&](const Fact& fact) { return fact.field < fields.size() && fields[fact.field] == fact.value; });
}

void Stability::add(const Fields& fields) {
  samples_.push_back(fields);
  if (samples_.size() > window) samples_.pop_front();
  specialized_.resize(fields.size());
}

Proposal Stability::propose(const Fields& fields, std::uint64_t shape_confidence) const {
  const bool by_shape = shape_confidence >= predictable;
  const auto extents_end = fields.begin() + static_cast<std::ptrdiff_t>(extent_count_);
  std::vector<const Fields*> alike;
  for (const Fields& sample : samples_) {
    if (!by_shape || std::equal(fields.begin(), extents_end, sample.begin())) alike.push_back(&sample);
  }
  if (alike.size() < fewest_samples) return {};

  Proposal proposal;
  for (std::uint32_t field = 0; field < fields.size(); ++field) {
    const auto& earlier = specialized_[field];
    if (earlier.size() == most_values_of_a_scalar && std::ranges::count(earlier, fields[field]) == 0) continue;
    const std::size_t agreeing =
        std::ranges::count(alike, fields[field], [&](const Fields* sample) { return (*sample)[field]; });
    if (agreeing * 8 >= alike.size() * 7) proposal.facts.push_back({field, fields[field]});
  }
  const std::size_t hits =
      std::ranges::count_if(alike, [&](const Fields* sample) { return holds(proposal.facts, *sample); });
  proposal.confidence = (by_shape ? shape_confidence : certain) * hits / alike.size();
  return proposal;
}

void Stability::note_specialized(std::span<const Fact> facts) {
  for (const auto& [field, value] : facts) {
    auto& values = specialized_[field];
    if (field >= extent_count_ && std::ranges::count(values, value) == 0) values.push_back(value);
  }
}

}  // namespace accy::jit
