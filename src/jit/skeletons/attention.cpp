// Finds a group's queries and keys, and evaluates the terms around an attention's sums.
#include "jit/skeletons/attention.hpp"

#include <limits>

namespace accy::jit {
namespace {

ProductShare share_of(Frame& frame, TermId last_key) {
  ProductShare share = product_share(frame);
  if (last_key == no_term) return share;
  const Value rows = frame.size(frame.schedule.rows_per_group);
  share.row_begin = (frame.size(frame.schedule.row_blocks) - 1) * rows - share.row_begin;
  share.row_end = minimum(share.row_begin + rows, frame.extent(row_axis));
  const Scope group(frame, share);
  const Value last = group.at(row_axis, share.row_end - 1).position(last_key);
  share.depth_end = minimum(share.depth_end, frame.builder.cast(last, frame.index_type) + 1);
  return share;
}

}  // namespace

Attention::Attention(Frame& frame)
    : product(frame.schedule.product.value()),
      parts(frame.stage[product.sum]),
      dtype(frame.stage[product.sum].dtype),
      math(frame.stage[product.sum].math),
      share(share_of(frame, parts.last_key)),
      frame_(frame) {}

Value Attention::operand(Scope scope, TermId term) const {
  return frame_.builder.splat(frame_.builder.cast(scope.value(term), dtype), scope.lanes());
}

Value Attention::score(Scope scope, Value dot, Value visible) const {
  scope.define(parts.dot, dot);
  const Value found = frame_.builder.splat(scope.value(parts.score), dot.lanes());
  return visible ? where(visible, found, -std::numeric_limits<double>::infinity()) : found;
}

StoreValues Attention::epilogue(Scope& scope, Value weighted, Value peak, Value total) const {
  const Value results[] = {weighted, peak, total};
  for (const TermId id : frame_.stage.projections(product.sum)) scope.define(id, results[frame_.stage[id].payload]);
  return compute_epilogue(frame_, scope, weighted);
}

}  // namespace accy::jit
