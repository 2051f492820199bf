// Fuses reductions, scans and sorts into the loops of a stage.
//
// The first reduction that a stage meets divides its axes: those that the reduction's result changes along are rows,
// and the rest are columns, which become the axes that it reduces. Any later reduction over the same columns, once per
// row, joins the stage. A scan or a sort divides them likewise, and has the stage to itself. What does not fit is
// stored by a stage of its own, or becomes a loop if it depends on a variable.
#include <algorithm>
#include <utility>

#include "jit/plan/stage_builder.hpp"

namespace accy::jit {
namespace {

using ir::Op;

/// A nested reduction of up to this many elements is not worth a team of threads.
constexpr std::int64_t longest_window = 64;

}  // namespace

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

std::optional<TermId> StageBuilder::open_reduction(Frame& frame) {
  const ir::NodeId id = frame.request.node;
  const ir::Node& node = program_.nodes[id];
  const Size count = element_count(on_axes(shapes_.nodes[node.operands[0]], node.payload));
  if (terms_.known(count, 0) || (terms_.known(count, 1) && finds_position(node.op))) {
    const int identity = node.op == Op::prod || node.op == Op::all ? 1 : 0;
    return terms_.number(node.dtype, identity);
  }
  const Index index = within(terms_, frame.request.index, shapes_.nodes[id]);
  const bool is_window = !variables_.is_closed(id) && count.value <= longest_window;
  const auto inner = terms_.known(count, 1) ? index : is_window ? std::nullopt : fuse(id, index);
  if (!inner) return variables_.is_closed(id) ? load_stored(frame.request) : nested_reduction({id, index}, count);
  frame.operands.push_back({node.operands[0], *inner});
  return std::nullopt;
}

TermId StageBuilder::close_reduction(const Frame& frame) {
  const ir::Node& node = program_.nodes[frame.request.node];
  const Shape extents = on_axes(shapes_.nodes[node.operands[0]], node.payload);
  TermId element = elements_[key_of(frame.operands[0])];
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

/// The axes that the node changes along at this index. Anything but one axis at a time would compute some results more
/// than once, and gives nothing.
std::optional<AxisSet> StageBuilder::rows_of(ir::NodeId node, const Index& index) {
  Values positions(index.begin(), index.end());
  for (const std::uint64_t variable : variables_.free(node)) positions.push_back(bound_.at(variable));
  AxisSet rows = 0;
  for (const TermId id : positions) {
    const Term& term = terms_[id];
    if (term.kind != TermKind::position || term.summands.size() > 1 || !terms_.stage().is_affine(id))
      return std::nullopt;
    rows |= term.axes;
  }
  return rows;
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
  if (in_order_ || (!knows_sizes() && reduction != own_)) return std::nullopt;
  const ir::Node& node = program_.nodes[reduction];
  const Shape& shape = shapes_.nodes[node.operands[0]];
  const Stage& stage = terms_.stage();
  const std::optional<AxisSet> found_rows = rows_of(reduction, index);
  if (!found_rows) return std::nullopt;
  const AxisSet rows = *found_rows;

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
  bool whole = first && variables_.is_closed(reduction);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) whole = whole && (shape[axis].value == 1 || is_plain(axis));
  if (whole) domains_.push_back({shape, inner});
  return inner;
}

/// Makes `axis` of the request the one reduced axis, and gives the index of the inputs, if the stage can run along it.
std::optional<Index> StageBuilder::fuse_in_order(const Request& request, std::size_t axis, Size extent, bool is_total) {
  const bool is_own = request.node == own_;
  if (in_order_ || first_fused_ != ir::no_node || !(knows_sizes() || is_own)) return std::nullopt;
  Index index = is_own ? request.index : within(terms_, request.index, shapes_.nodes[request.node]);
  const TermId along = std::exchange(index[axis], terms_.position({0}));
  const std::optional<AxisSet> rows = rows_of(request.node, index);
  if (!rows) return std::nullopt;

  std::vector<Axis>& axes = terms_.stage().axes;
  std::optional<std::size_t> column;
  for (std::size_t other = 0; other < axes.size(); ++other) {
    if (has_axis(*rows, other) || terms_.known(axes[other].extent, 1)) continue;
    if (is_total || along_[other] != along || axes[other].extent.value != extent.value) return std::nullopt;
    column = other;
  }
  if (!is_total && !column) return std::nullopt;
  if (column) axes[*column].reduced = true;
  index[axis] = column ? along : along_.emplace_back(terms_.new_axis(extent, true));
  in_order_ = request;
  return index;
}

TermId StageBuilder::scanned(const Request& request) {
  const std::size_t which = program_.nodes[request.node].payload;
  const ir::NodeId id = program_.nodes[request.node].operands[0];
  const ir::Node& node = program_.nodes[id];
  const Key key = key_of({id, request.index});
  if (results_.contains(key)) return results_[key][which];

  const std::size_t axis = scan_axis(node);
  const Size extent = shapes_.nodes[member(program_.nodes, node.operands[0], 0)][axis];
  if (!variables_.is_closed(id) || terms_.known(extent, 0) || terms_.known(extent, 1))
    return (results_[key] = nested_scan(id, within(terms_, request.index, shapes_.nodes[id])))[which];
  const auto index = fuse_in_order(request, axis, extent, scan_kind(node) == ir::ScanKind::total);
  if (!index) return load_stored(request);

  const Values inputs = elements(node.operands[0], *index);
  const Values identities = elements(node.operands[1], {});
  Term scan{.kind = TermKind::scan, .payload = static_cast<std::uint64_t>(scan_kind(node)), .level = enter_level()};
  const Values left = parameters_like(inputs, scan.level);
  const Values right = parameters_like(inputs, scan.level);
  const Values combined = combine(id, left, right);
  --level_;
  for (const Values* run : {&inputs, &identities, &left, &right, &combined})
    scan.inputs.insert(scan.inputs.end(), run->begin(), run->end());
  const TermId term = terms_.add(std::move(scan));
  Values& results = results_[key];
  for (const TermId input : inputs) results.push_back(terms_.project(term, results.size(), terms_[input].dtype));
  return results[which];
}

TermId StageBuilder::sorted(const Request& request) {
  const ir::Node& node = program_.nodes[request.node];
  const std::size_t axis = sort_axis(node);
  const Size extent = shapes_.nodes[request.node][axis];
  if (terms_.known(extent, 1))
    return node.op == Op::sort ? element(node.operands[0], request.index) : terms_.number(DType::i64, 0);
  if (!variables_.is_closed(request.node))
    return nested_sort(request.node, within(terms_, request.index, shapes_.nodes[request.node]));

  // The keys and the places of one sort come from one term.
  TermId sort = terms_.stage().find(TermKind::sort);
  if (sort == no_term || program_.nodes[in_order_->node].operands[0] != node.operands[0] ||
      program_.nodes[in_order_->node].payload != node.payload || in_order_->index != request.index) {
    const auto index = fuse_in_order(request, axis, extent, false);
    if (!index) return load_stored(request);
    sort = terms_.add({.kind = TermKind::sort,
                       .operands = {element(node.operands[0], *index), no_term, no_term},
                       .payload = sort_descends(node) ? 1U : 0U});
  }
  return terms_.project(sort, node.op == Op::sort ? 0 : 1, node.dtype);
}

}  // namespace accy::jit
