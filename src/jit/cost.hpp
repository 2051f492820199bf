// The cost model for plans: a launch takes its overhead, and the longer of moving its bytes and doing its arithmetic.
#pragma once

#include <span>

#include <accy/runtime/options.hpp>
#include <accy/runtime/profile.hpp>

#include "jit/rates.hpp"

namespace accy::jit {

struct Plan;
struct Stage;

/// What one or more launches do.
struct Cost {
  double launches = 0;
  double bytes = 0;
  double operations = 0;         ///< In additions.
  double narrow_operations = 0;  ///< Those of them that are in products of 16-bit floats or in TF32.
};

/// In nanoseconds.
struct Estimate {
  double overhead = 0;
  double memory = 0;
  double arithmetic = 0;
  double nanoseconds = 0;  ///< Of all. Memory and arithmetic overlap within a launch.

  [[nodiscard]] Bottleneck bottleneck() const;
};

/// A scheduled stage repeats its terms for each row that it unrolls, and for the border beside the interior. This
/// scales the steps' bytes and operations down to those of the `stages` that they came from.
void count_work_once(Plan& plan, std::span<const Stage> stages);

Cost cost_of(const Plan& plan);

Estimate estimate(const Cost& cost, const Rates& rates);
Estimate estimate(const Plan& plan, const Rates& rates);

}  // namespace accy::jit
