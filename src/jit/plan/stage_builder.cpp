// Turns array nodes, at symbolic indices, into the scalar terms of one stage.
//
// The first reduction that a stage meets divides its axes: those that the reduction's result changes along are rows,
// and the rest are columns, which become the axes that it reduces. Any later reduction over the same columns, once per
// row, joins the stage. Every other one is stored by a stage of its own.
#include "jit/plan/stage_builder.hpp"

#include <algorithm>
#include <limits>

namespace accy::jit {
namespace {

using ir::Op;

Op combining_op(const ir::Node& node) {
  const bool boolean = node.dtype == DType::boolean;
  switch (node.op) {
    case Op::sum: return Op::add;
    case Op::prod: return boolean ? Op::bit_and : Op::multiply;
    case Op::max: return boolean ? Op::bit_or : Op::maximum;
    case Op::min: return boolean ? Op::bit_and : Op::minimum;
    case Op::any: return Op::bit_or;
    case Op::all: return Op::bit_and;
    default: return node.op;
  }
}

bool finds_position(Op op) { return op == Op::argmax || op == Op::argmin; }

bool same_values(const Shape& a, const Shape& b) { return std::ranges::equal(a, b, {}, &Size::value, &Size::value); }

}  // namespace

std::optional<Index> StageBuilder::admit(const Shape& shape) {
  Index index;
  if (domains_.empty()) {
    for (const Size extent : shape) index.push_back(along_.emplace_back(terms_.new_axis(extent)));
    domains_.push_back({shape, index});
    return index;
  }
  if (terms_.fit() == Fit::any_layout) return std::nullopt;
  for (const Domain& domain : domains_) {
    if (same_values(domain.shape, shape)) return domain.index;
  }

  // What is left to match is one element for each row.
  const std::vector<Axis>& axes = terms_.stage().axes;
  std::size_t next = 0;
  const auto at_row = [&] {
    while (next < axes.size() && (axes[next].reduced || axes[next].extent.value == 1)) ++next;
    return next < axes.size();
  };
  for (const Size extent : shape) {
    if (extent.value != 1 && (!at_row() || axes[next].extent.value != extent.value)) return std::nullopt;
    index.push_back(extent.value == 1 ? terms_.position({0}) : along_[next++]);
  }
  return at_row() ? std::nullopt : std::optional(index);
}

Place StageBuilder::destination(const Layout& layout, ir::NodeId target, Index index) {
  for (; target != ir::no_node && program_.nodes[target].op != Op::read; target = program_.nodes[target].operands[0]) {
    index = operand_index(terms_, program_, shapes_, target, index);
  }
  return terms_.place(layout, index);
}

TermId StageBuilder::own_element(ir::NodeId node, const Index& index) {
  own_ = node;
  return element(node, index);
}

TermId StageBuilder::element(ir::NodeId node, const Index& index) {
  const Request root{node, trailing(index, program_.nodes[node].rank)};
  std::vector<Frame> pending{{root}};
  while (!pending.empty()) {
    Frame frame = pending.back();
    pending.pop_back();
    if (frame.opened) {
      elements_[frame.request] = close(frame);
    } else if (elements_.contains(frame.request)) {
      continue;
    } else if (const auto term = open(frame)) {
      elements_[frame.request] = *term;
    } else {
      frame.opened = true;
      pending.push_back(frame);
      for (std::size_t k = frame.operands.size(); k-- > 0;) pending.push_back({frame.operands[k]});
    }
  }
  return elements_[root];
}

TermId StageBuilder::load_stored(const Request& request) {
  return terms_.load(terms_.place(inputs_.stored(request.node), request.index));
}

/// Gives the term, or else lists the operands that `close` needs.
std::optional<TermId> StageBuilder::open(Frame& frame) {
  const auto& [id, index] = frame.request;
  const ir::Node& node = program_.nodes[id];
  if (inputs_.find_stored(id) != nullptr) return load_stored(frame.request);
  switch (node.op) {
    case Op::literal: return terms_.constant(node.dtype, node.payload);
    case Op::scalar: return terms_.add({.kind = TermKind::scalar, .dtype = node.dtype, .payload = node.payload});
    case Op::extent: return terms_.position(shapes_.nodes[node.operands[0]][node.payload]);
    case Op::read:
      return terms_.load(loads_.emplace_back(BufferLoad{id, terms_.place(inputs_.buffer(id), index)}).place);
    default: break;
  }
  if (info(node.op).op_class == ir::OpClass::reduction) return open_reduction(frame);
  if (info(node.op).op_class == ir::OpClass::view) {
    frame.operands.push_back({node.operands[0], operand_index(terms_, program_, shapes_, id, index)});
    return std::nullopt;
  }
  for (int k = 0; k < info(node.op).arity; ++k) {
    frame.operands.push_back({node.operands[k], trailing(index, program_.nodes[node.operands[k]].rank)});
  }
  return std::nullopt;
}

TermId StageBuilder::close(const Frame& frame) {
  const ir::Node& node = program_.nodes[frame.request.node];
  if (info(node.op).op_class == ir::OpClass::reduction) return close_reduction(frame);
  if (info(node.op).op_class == ir::OpClass::view) return elements_[frame.operands[0]];
  Term term{.kind = TermKind::compute, .op = node.op, .dtype = node.dtype, .math = node.math};
  for (std::size_t k = 0; k < frame.operands.size(); ++k) term.operands[k] = elements_[frame.operands[k]];
  return terms_.add(std::move(term));
}

namespace {

/// The entries of `all` on the axes of the mask.
template <class List>
List on_axes(const List& all, std::uint64_t mask) {
  List chosen;
  for (std::size_t axis = 0; axis < all.size(); ++axis) {
    if (has_axis(mask, axis)) chosen.push_back(all[axis]);
  }
  return chosen;
}

}  // namespace

std::optional<TermId> StageBuilder::open_reduction(Frame& frame) {
  const ir::NodeId id = frame.request.node;
  const ir::Node& node = program_.nodes[id];
  const Size count = element_count(on_axes(shapes_.nodes[node.operands[0]], node.payload));
  if (terms_.known(count, 0) || (terms_.known(count, 1) && finds_position(node.op))) {
    const int identity = node.op == Op::prod || node.op == Op::all ? 1 : 0;
    return terms_.constant(node.dtype, is_float(node.dtype) ? float_bits(node.dtype, identity) : identity);
  }
  const Index index = within(terms_, frame.request.index, shapes_.nodes[id]);
  const auto inner = terms_.known(count, 1) ? index : fuse(id, index);
  if (!inner) return load_stored(frame.request);
  frame.operands.push_back({node.operands[0], *inner});
  return std::nullopt;
}

TermId StageBuilder::close_reduction(const Frame& frame) {
  const ir::Node& node = program_.nodes[frame.request.node];
  const Shape extents = on_axes(shapes_.nodes[node.operands[0]], node.payload);
  TermId element = elements_[frame.operands[0]];
  if (terms_.known(element_count(extents), 1)) return element;

  if (is_half(terms_[element].dtype)) element = terms_.compute(Op::cast, DType::f32, {element});
  Term term{.kind = TermKind::reduce, .op = combining_op(node), .dtype = terms_[element].dtype};
  if (finds_position(node.op)) {
    if (term.dtype == DType::boolean) element = terms_.compute(Op::cast, DType::u8, {element});
    const Index columns = on_axes(frame.operands[0].index, node.payload);
    term.dtype = DType::i64;
    term.operands[1] = terms_.linear({columns.data(), columns.size()}, {extents.data(), extents.size()});
  }
  term.operands[0] = element;
  return terms_.compute(Op::cast, node.dtype, {terms_.add(std::move(term))});
}

/// Makes columns of the axes outside `rows` if they are the reduction's own, or of new axes if there are none.
bool StageBuilder::choose_columns(ir::NodeId reduction, AxisSet rows) {
  const ir::Node& node = program_.nodes[reduction];
  Shape wanted;
  for (const Size extent : on_axes(shapes_.nodes[node.operands[0]], node.payload)) {
    if (!terms_.known(extent, 1)) wanted.push_back(extent);
  }
  std::vector<Axis>& axes = terms_.stage().axes;
  std::vector<std::size_t> others;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (!has_axis(rows, axis) && !terms_.known(axes[axis].extent, 1)) others.push_back(axis);
  }
  if (others.empty()) {
    for (const Size extent : wanted) along_.push_back(terms_.new_axis(extent, true));
    return true;
  }
  const auto extent_of = [&](std::size_t axis) { return axes[axis].extent.value; };
  if (!std::ranges::equal(others, wanted, {}, extent_of, &Size::value)) return false;
  for (const std::size_t axis : others) axes[axis].reduced = true;
  return true;
}

/// The index of the reduction's operand in the loops of this stage, if it fits them.
std::optional<Index> StageBuilder::fuse(ir::NodeId reduction, const Index& index) {
  if (terms_.fit() == Fit::any_layout && reduction != own_) return std::nullopt;
  const ir::Node& node = program_.nodes[reduction];
  const Shape& shape = shapes_.nodes[node.operands[0]];
  const Stage& stage = terms_.stage();
  AxisSet rows = 0;
  for (const TermId position : index) {
    // Anything but one axis at a time would compute some results more than once.
    if (stage[position].summands.size() > 1 || stage.uneven_axes(position) != 0) return std::nullopt;
    rows |= stage[position].axes;
  }

  const bool first = first_fused_ == ir::no_node;
  if (first) {
    if (!choose_columns(reduction, rows)) return std::nullopt;
    first_fused_ = reduction;
  }
  // Other axes of equal extent would fit too, but their elements lie in another order.
  const ir::Node& model = program_.nodes[first_fused_];
  if (node.payload << (max_rank - node.rank) != model.payload << (max_rank - model.rank)) return std::nullopt;

  std::vector<std::size_t> columns;
  for (std::size_t axis = 0; axis < stage.axes.size(); ++axis) {
    if (terms_.known(stage.axes[axis].extent, 1)) continue;
    if (stage.axes[axis].reduced == has_axis(rows, axis)) return std::nullopt;
    if (stage.axes[axis].reduced) columns.push_back(axis);
  }
  Index inner = index;
  std::size_t next = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!has_axis(node.payload, axis) || terms_.known(shape[axis], 1)) continue;
    if (next == columns.size() || stage.axes[columns[next]].extent.value != shape[axis].value) return std::nullopt;
    inner[axis] = along_[columns[next++]];
  }
  if (next != columns.size()) return std::nullopt;

  const auto is_plain = [&](std::size_t axis) {
    const auto found = std::ranges::find(along_, inner[axis]);
    return found != along_.end() && stage.axes[found - along_.begin()].extent.value == shape[axis].value;
  };
  bool whole = first;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) whole = whole && (shape[axis].value == 1 || is_plain(axis));
  if (whole) domains_.push_back({shape, inner});
  return inner;
}

}  // namespace accy::jit
