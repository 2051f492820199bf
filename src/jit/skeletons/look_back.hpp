// How the groups that share a row pass their totals on within one launch: the decoupled look-back of Merrill and
// Garland, with the fallback of Smith, Levien and Owens.
//
// A group publishes the total of its piece, walks back over the totals of earlier pieces until it finds one that has
// published the total of the row so far, and then publishes its own such total.
#pragma once

#include <functional>

#include "jit/skeletons/records.hpp"
#include "jit/skeletons/scanner.hpp"

namespace accy::jit {

class LookBack {
 public:
  /// The total of the columns of a whole piece, in every thread of the first subgroup, which alone computes it.
  using Recompute = std::function<Partial(Value column_begin, Value column_end)>;

  /// Draws the group's ticket. The whole group must get here together.
  explicit LookBack(Frame& frame);

  [[nodiscard]] Value ticket() const { return records_.ticket(); }

  /// The total of the row before `piece`, whose own is `own`. The whole group must get here together.
  Partial total_before(const Scanner& scanner, Value piece, const Partial& own, const Recompute& recompute);

 private:
  /// The mark of a record: how much of its row the total covers.
  enum Cover : std::uint8_t { nothing, one_piece, whole_prefix };

  void walk(const Scanner& scanner, Value piece, const Recompute& recompute,
            const std::function<void(const Partial&)>& finish);

  Frame& frame_;
  kir::Builder& builder_;
  Records records_;
};

}  // namespace accy::jit
