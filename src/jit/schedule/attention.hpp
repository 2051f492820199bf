// Brings an attention into the one form that its skeletons take, and chooses among them.
//
// A scheduled attention is a `Product` of weights and values: its rows are the queries, its columns the features of the
// values, and its depth the keys. A sixth axis, `feature_axis`, runs along the features of the queries and keys. `sum`
// is the `attention` term, `left` its score and `right` its value. Nothing in the score changes along the columns, and
// neither the key nor the value changes along the rows.
#pragma once

#include <vector>

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// The stage over the six axes, with its terms named in the schedule.
Launch flatten_attention(const Stage& stage, Fit fit);

/// The launches of an attention whose tiles are chosen, with their accesses described. If `splits` is above 1, about so
/// many groups share the keys of each tile, and further launches join their results and apply the epilogue.
std::vector<Launch> finish_attention(Launch launch, std::int64_t splits, const ScheduleContext& context,
                                     Temporaries& temporaries);

std::vector<Launch> schedule_attention(const Stage& stage, const ScheduleContext& context, Temporaries& temporaries);

/// The elements that a thread of `gpu_attention` reads from shared memory at once. Rows are padded by as many, which
/// spreads the banks.
inline constexpr int attention_run = 4;
/// Of the shared memory in which that skeleton keeps queries, keys and values.
int operand_elements(const Schedule& schedule);

}  // namespace accy::jit
