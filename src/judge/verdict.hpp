// Decides which results of one call are right.
#pragma once

#include <map>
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
          std::span<const Bits> scalars, std::span<const Device> devices, double steps);

  [[nodiscard]] Referee referee() const { return referee_; }
  [[nodiscard]] const std::vector<SampledBuffer>& checked() const { return checked_; }

  /// Fills in `error`, `agrees` and `disagreement` of each row, from the outputs in the same place.
  void decide(std::span<JudgeRow> rows, std::span<const Outputs> outputs) const;

 private:
  struct Expected {
    Array value;
    Bound bound;
  };

  void interpret_sample(const Sample& sample, std::span<const HostView> given, std::span<const Bits> scalars);
  void interpret_threads(const ir::ProgramView& program, std::span<const HostView> given, std::span<const Bits> scalars,
                         int subgroup_size);
  [[nodiscard]] int subgroup_size_of(const Device& device) const;
  void compare(JudgeRow& row, const Outputs& outputs, const std::vector<Expected>& expected) const;
  void decide_by_groups(std::span<JudgeRow> rows, std::span<const Outputs> outputs) const;

  const jit::Signature& signature_;
  Referee referee_ = Referee::largest_group;
  std::vector<SampledBuffer> checked_;
  bool uses_subgroups_;
  std::map<int, std::vector<Expected>> expected_;  ///< By `subgroup_size_of`.
};

}  // namespace accy::judging
