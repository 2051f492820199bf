// Recognises sums that depend on an earlier reduction only through the centre that they subtract. A piece of a row can
// take such a sum around a centre of its own, to be corrected later, which saves a pass over a row too long to keep.
#pragma once

#include <vector>

#include "jit/plan/terms.hpp"

namespace accy::jit {

/// Whether there is a second phase, and all its reductions are sums of `exp(x - c)` or of `(x - c)^2` under a tier that
/// may reassociate, where `x` needs no reduction and `c` is the same along the row.
bool can_recentre(const Stage& stage);

/// What a piece leaves of such a sum: its own centre, and sums around that.
std::vector<TermId> around_own_centre(const Stage& stage, TermId sum, TermCopier& copier, Terms& terms);

/// A piece's share of the sum, from what it left. The copier must know the reductions of the first phase.
TermId around_true_centre(const Stage& stage, TermId sum, const std::vector<TermId>& left, TermCopier& copier,
                          Terms& terms);

}  // namespace accy::jit
