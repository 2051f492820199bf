// Where the values of a program that is written per thread exist, and where they are needed.
#pragma once

#include <cstdint>
#include <vector>

#include "jit/program.hpp"

namespace accy::jit {

/// Positions are those of statements.
class Lifetimes {
 public:
  explicit Lifetimes(const Program& program);

  /// The `if_else` or `end` that closes the block which this statement opens.
  [[nodiscard]] std::uint32_t end_of(std::uint32_t opener) const { return ends_[opener]; }
  /// Whether each statement uses only outcomes that are given before it, in blocks that are still open.
  [[nodiscard]] bool are_kept() const;
  /// The nodes that are better worked out before the block than in it: a loop would repeat them, or something after a
  /// branch needs them too.
  [[nodiscard]] std::vector<ir::NodeId> needed_before(std::uint32_t opener) const;
  /// How many nodes exist only within the block.
  [[nodiscard]] std::int64_t nodes_within(std::uint32_t opener) const;

 private:
  /// Both ends are included.
  struct Span {
    std::uint32_t first = 0;
    std::uint32_t last = ~std::uint32_t{0};
  };

  const Program& program_;
  std::vector<std::uint32_t> ends_;
  std::vector<Span> exists_;
  std::vector<Span> used_;
};

}  // namespace accy::jit
