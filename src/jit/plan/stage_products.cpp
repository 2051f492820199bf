// Fuses a product or an attention into a stage, which it then has to itself, with all that feeds and follows it.
//
// Either fits when its result changes along every axis of the stage, so that none of it is worked out twice. What does
// not fit is stored by a stage of its own, or becomes loops if it depends on a variable.
#include <bit>
#include <utility>

#include "jit/plan/labels.hpp"
#include "jit/plan/stage_builder.hpp"

namespace accy::jit {
namespace {

using ir::Op;

/// Stands in for the size of a body that has no binder to count it by.
constexpr std::int64_t usual_body = 16;

DType working_type(DType dtype) { return is_half(dtype) ? DType::f32 : dtype; }

AxisSet axes_of(const Terms& terms, const Index& index) {
  AxisSet axes = 0;
  for (const TermId position : index) axes |= terms[position].axes;
  return axes;
}

/// The index of a factor, from that of the result and the positions along the summed labels.
Index factor_index(const Program& program, const ir::Node& product, int k, const Index& index,
                   const std::vector<TermId>& summed) {
  Index own;
  for (int axis = 0; axis < program.nodes[product.operands[k]].rank; ++axis) {
    const int label = label_of(product, k, axis);
    own.push_back(label < product.rank ? index[label] : summed[label - product.rank]);
  }
  return own;
}

/// The index with its last axis, or for `from_end` = 2 the one before, at another position.
Index moved(Index index, std::size_t from_end, TermId position) {
  index[index.size() - from_end] = position;
  return index;
}

}  // namespace

bool StageBuilder::holds_product() const {
  return in_order_ &&
         (is_product(program_.nodes[in_order_->node].op) || program_.nodes[in_order_->node].op == Op::attend);
}

bool StageBuilder::claim_stage(const Request& request) {
  if (in_order_ || first_fused_ != ir::no_node || (!knows_sizes() && request.node != own_)) return false;
  const std::optional<AxisSet> rows = rows_of(request.node, request.index);
  if (!rows) return false;
  const std::vector<Axis>& axes = terms_.stage().axes;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (!has_axis(*rows, axis) && !terms_.known(axes[axis].extent, 1)) return false;
  }
  in_order_ = request;
  return true;
}

StageBuilder::Values StageBuilder::summed_axes(const ir::Node& product) {
  Values positions;
  for (const Size extent : summed_extents(product, shapes_))
    positions.push_back(along_.emplace_back(terms_.new_axis(extent, true)));
  return positions;
}

TermId StageBuilder::factor(const ir::Node& product, int k, const Index& index, const Values& summed) {
  return element(product.operands[k], factor_index(program_, product, k, index, summed));
}

TermId StageBuilder::multiplied(const ir::Node& product, const Index& index, const Values& summed) {
  const DType dtype = working_type(product.dtype);
  const TermId left = terms_.compute(Op::cast, dtype, {factor(product, 0, index, summed)});
  const TermId right = factor(product, 1, index, summed);
  if (right == terms_.number(terms_[right].dtype, 1)) return left;
  return terms_.compute(Op::multiply, dtype, {left, terms_.compute(Op::cast, dtype, {right})}, product.math);
}

TermId StageBuilder::nested_product(const ir::Node& product, const Index& index, const Values& summed) {
  const LabelExtents extents = summed_extents(product, shapes_);
  if (summed.size() == extents.size()) return multiplied(product, index, summed);
  const Step add = [&](TermId counter, const Values& total) {
    Values further = summed;
    further.push_back(counter);
    return Values{terms_.apply(Op::add, total[0], nested_product(product, index, further))};
  };
  const TermId zero = terms_.number(working_type(product.dtype), 0);
  return repeat(terms_.position(extents[summed.size()]), usual_body, {zero}, add).front();
}

TermId StageBuilder::product(const Request& request) {
  const ir::Node& node = program_.nodes[request.node];
  const Size depth = depth_of(node, shapes_);
  if (terms_.known(depth, 0)) return terms_.number(node.dtype, 0);
  const Index index = within(terms_, request.index, shapes_.nodes[request.node]);
  TermId sum = no_term;
  if (terms_.known(depth, 1)) {
    sum = multiplied(node, index, Values(summed_extents(node, shapes_).size(), terms_.position({0})));
  } else if (!variables_.is_closed(request.node)) {
    sum = nested_product(node, index, {});
  } else if (makes_scores({request.node, index})) {
    sum = scores_->dot;
  } else if (claim_stage({request.node, index})) {
    const TermId element = multiplied(node, index, summed_axes(node));
    sum = terms_.add({.kind = TermKind::reduce,
                      .op = Op::add,
                      .dtype = terms_[element].dtype,
                      .operands = {element, no_term, no_term},
                      .payload = node.op == Op::tensor_product ? on_tensor_cores : 0});
  } else {
    return load_stored(request);
  }
  return terms_.compute(Op::cast, node.dtype, {sum});
}

/// Takes the product as that of the queries and keys of the attention being built, if it pairs each with each.
bool StageBuilder::makes_scores(const Request& request) {
  const ir::Node& node = program_.nodes[request.node];
  if (!scores_ || scores_->is_taken || level_ != scores_->level + 1 || guard_ != no_term ||
      working_type(node.dtype) != terms_[scores_->dot].dtype || !rows_of(request.node, request.index)) {
    return false;
  }
  const Values origin(ir::label_count, terms_.position({0}));
  const auto axes = [&](int k) { return axes_of(terms_, factor_index(program_, node, k, request.index, origin)); };
  const AxisSet both = scores_->query_axis | scores_->key_axis;
  const int keys = (axes(0) & both) == scores_->query_axis && (axes(1) & both) == scores_->key_axis ? 1 : 0;
  if ((axes(keys) & both) != scores_->key_axis || (axes(1 - keys) & both) != scores_->query_axis) return false;

  scores_->is_taken = true;
  scores_->payload = node.op == Op::tensor_product ? on_tensor_cores : 0;
  const Values summed = summed_axes(node);
  scores_->query = factor(node, 1 - keys, request.index, summed);
  scores_->key = factor(node, keys, request.index, summed);
  return true;
}

/// The weighted sum of the values and the total of the weights, as the results of an `attention` term.
StageBuilder::Values StageBuilder::fused_attention(const ir::Node& node, const Index& index, TermId last_key) {
  const DType dtype = working_type(node.dtype);
  const TermId key = along_.emplace_back(terms_.new_axis(key_count(node), true));
  const TermId zero = terms_.number(dtype, 0);
  const int level = enter_level();
  scores_ = Scores{.query_axis = terms_[index[index.size() - 2]].axes,
                   .key_axis = terms_[key].axes,
                   .level = level,
                   .query = zero,
                   .key = zero,
                   .dot = terms_.parameter(dtype, level)};
  const TermId score = element(node.operands[0], moved(index, 1, key));
  const Scores scores = *std::exchange(scores_, std::nullopt);
  --level_;
  const TermId value = element(node.operands[1], moved(index, 2, key));
  const TermId attention = terms_.add({.kind = TermKind::attention,
                                       .dtype = dtype,
                                       .math = node.math,
                                       .operands = {last_key, no_term, no_term},
                                       .payload = scores.payload,
                                       .inputs = {scores.query, scores.key, scores.dot, score, value},
                                       .level = level});
  return {terms_.project(attention, AttentionParts::weighted, dtype),
          terms_.project(attention, AttentionParts::total, dtype)};
}

/// The same by a loop that finds the greatest score, and one that sums.
StageBuilder::Values StageBuilder::nested_attention(const ir::Node& node, const Index& index, TermId last_key) {
  const DType dtype = working_type(node.dtype);
  const TermId count = last_key == no_term ? terms_.position(key_count(node)) : terms_.position({1}, {{last_key, {1}}});
  const auto score = [&](TermId key) { return element(node.operands[0], moved(index, 1, key)); };
  const TermId peak =
      repeat(count, usual_body, {terms_.constant(dtype, lowest_float(dtype))}, [&](TermId key, const Values& best) {
        return Values{terms_.apply(Op::maximum, best[0], score(key))};
      }).front();
  const TermId zero = terms_.number(dtype, 0);
  return repeat(count, usual_body, {zero, zero}, [&](TermId key, const Values& sums) {
    const TermId weight = terms_.compute(Op::exp, dtype, {terms_.apply(Op::subtract, score(key), peak)}, node.math);
    const TermId value = terms_.compute(Op::cast, dtype, {element(node.operands[1], moved(index, 2, key))});
    return Values{terms_.apply(Op::add, sums[0], terms_.apply(Op::multiply, weight, value)),
                  terms_.apply(Op::add, sums[1], weight)};
  });
}

Size StageBuilder::key_count(const ir::Node& attend) const {
  const Shape& values = shapes_.nodes[attend.operands[1]];
  return values[values.size() - 2];
}

TermId StageBuilder::attended(const Request& request) {
  const ir::Node& node = program_.nodes[request.node];
  const Shape& shape = shapes_.nodes[request.node];
  const Size keys = key_count(node);
  if (terms_.known(keys, 0)) return terms_.number(node.dtype, 0);
  const Index index = within(terms_, request.index, shape);
  const Size queries = shape[shape.size() - 2];
  const TermId query = index[index.size() - 2];
  const TermId last_key =
      is_causal(node) && !terms_.known(queries, 1) ? terms_.position(keys - queries, {{query, {1}}}) : no_term;

  // Skeletons take the queries in their order, along an axis that nothing else changes along.
  const AxisSet query_axis = terms_[query].axes;
  const bool is_plain = request.node == own_ ||
                        ((query_axis & axes_of(terms_, moved(index, 2, terms_.position({0})))) == 0 &&
                         (query_axis == 0 || terms_.stage().factor(query, std::countr_zero(query_axis)) == Size{1}));
  const bool is_closed = variables_.is_closed(request.node);
  if (is_closed && !(is_plain && claim_stage({request.node, index}))) return load_stored(request);
  const Values sums = is_closed ? fused_attention(node, index, last_key) : nested_attention(node, index, last_key);

  const DType dtype = working_type(node.dtype);
  const TermId zero = terms_.number(dtype, 0);
  const TermId gives_zero = is_like_softmax(node)
                                ? terms_.apply(Op::equal, terms_.position(keys), terms_.number(DType::i64, 0))
                                : terms_.apply(Op::equal, sums[1], zero);
  const TermId scale =
      terms_.where(gives_zero, zero, terms_.compute(Op::divide, dtype, {terms_.number(dtype, 1), sums[1]}, node.math));
  return terms_.compute(Op::cast, node.dtype, {terms_.compute(Op::multiply, dtype, {sums[0], scale}, node.math)});
}

}  // namespace accy::jit
