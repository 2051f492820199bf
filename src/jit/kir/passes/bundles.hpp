// Runs a group of threads on one core. A *bundle* is a run of consecutive threads that share a vector, one to a lane.
#pragma once

#include <cstdint>
#include <vector>

#include "jit/kir/kernel.hpp"

namespace accy::kir {

/// An `unchecked` cast to a wider integer promises that its operand is no larger in magnitude.
inline constexpr std::int64_t small_integer = std::int64_t{1} << 30;

/// How a value differs from thread to thread. All but the last kind are held as one scalar for a bundle.
struct Form {
  enum class Kind : std::uint8_t {
    group,   ///< The same in the whole group.
    bundle,  ///< The same within each bundle.
    ramp,    ///< The first lane's value, plus `step` for each lane, wrapping.
    varying,
  };

  Kind kind = Kind::group;
  std::int64_t step = 0;
  bool aligned = false;  ///< An integer whose first lane is a multiple of the number of lanes.

  [[nodiscard]] bool is_same() const { return kind <= Kind::bundle; }
  [[nodiscard]] bool varies() const { return kind == Kind::varying; }
  friend bool operator==(const Form&, const Form&) = default;
};

/// One entry for each instruction.
struct Forms {
  /// Of the result. For a marker of an `if` or a loop, of its condition. For a `set`, of the conditions that decide
  /// which threads see it.
  std::vector<Form> of;
  /// A barrier, or a marker of an `if` or a loop that holds one. The whole group passes these together.
  std::vector<bool> meets;
  /// A marker of a loop whose turns the bundles take in step. Threads that stride through a buffer side by side then
  /// read it in order.
  std::vector<bool> in_step;
};

Forms find_forms(const Kernel& kernel, int lanes);

/// The same kernel as one thread, in which each stretch of code between barriers is a loop over bundles. `kernel` has
/// only scalars. If it has subgroup operations, a bundle is a subgroup and all are full.
Kernel bundle_threads(const Kernel& kernel, int lanes, bool has_cheap_masks);

}  // namespace accy::kir
