// Recognises a matrix product in a stage, and brings it into the one form that product skeletons take.
#pragma once

#include <optional>
#include <vector>

#include "jit/schedule/axes.hpp"
#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// The axes of a product that are longer than 1. The result lies closest together along the columns, and a scheduler
/// may move any axis of the rows or the columns to the batch.
struct ProductAxes {
  AxisList batch;
  AxisList rows;
  AxisList columns;
  AxisList depth;
};

/// The axes, if the stage has points, reduces nothing but one sum of products, and stores only for each sum.
std::optional<ProductAxes> find_product(const Stage& stage, Fit fit);

/// The stage over the five axes of a product, with the factors and the sum named in its schedule.
Launch flatten_product(const Stage& stage, const ProductAxes& axes);

/// The `load` of the largest array that a term reads, or `no_term` if it reads none.
TermId main_load(const Stage& stage, TermId root);

/// That load, if it is worth fetching early and its position takes no load to work out.
TermId load_to_fetch(const Stage& stage, const Schedule& schedule, TermId root);

/// The quotients of the position along one axis of a scheduled product.
std::vector<TermId> quotients_of(const Stage& stage, std::size_t axis);

/// Whether a term is known to have the same value `period` steps further along the depth.
bool repeats_along_depth(const Stage& stage, TermId root, std::int64_t period);

/// The `load` that a factor is, if it has no prologue and no guard, and its position is made of axes alone.
const Term* plain_load(const Stage& stage, const Factor& factor);

/// The launches of a product whose tiles are chosen, with their accesses described. If `splits` is above 1, about so
/// many groups share the depth of each tile, and a further launch adds up their sums and applies the epilogue.
std::vector<Launch> finish_product(Launch launch, std::int64_t splits, const ScheduleContext& context,
                                   Temporaries& temporaries);

}  // namespace accy::jit
