// Decides which results of one call are right.
#pragma once

#include <span>
#include <vector>

#include <accy/runtime/judgement.hpp>

#include "judge/sample.hpp"
#include "judge/tolerance.hpp"

namespace accy::judging {

/// The parts that are checked of what a run wrote, in the order of `Arbiter::checked`.
using Outputs = std::vector<Array>;

class Arbiter {
 public:
  /// Runs the interpreter on `given`, on a sample of about `steps` if the call is larger, and throws what it throws.
  Arbiter(const jit::Program& program, const jit::Shapes& shapes, std::span<const HostView> given,
          std::span<const Bits> scalars, double steps);

  [[nodiscard]] Referee referee() const { return referee_; }
  [[nodiscard]] const std::vector<SampledBuffer>& checked() const { return checked_; }

  /// Fills in `error`, `agrees` and `disagreement` of each row, from the outputs in the same place.
  void decide(std::span<JudgeRow> rows, std::span<const Outputs> outputs) const;

 private:
  struct Expected {
    Array value;
    Bound bound;
  };

  void compare(JudgeRow& row, const Outputs& outputs, const std::vector<Expected>& expected) const;
  void decide_by_groups(std::span<JudgeRow> rows, std::span<const Outputs> outputs) const;

  const jit::Signature& signature_;
  Referee referee_ = Referee::largest_group;
  std::vector<SampledBuffer> checked_;
  std::vector<Expected> expected_;
};

}  // namespace accy::judging
