// A union-find over axes. An op that is not known here pins all of its own and its operands', which is always right.
#include "judge/free_axes.hpp"

#include <algorithm>
#include <numeric>

#include <accy/ir/binders.hpp>
#include <accy/ir/products.hpp>

namespace accy::judging {

using ir::no_node;
using ir::NodeId;
using ir::Op;
using jit::has_axis;

FreeAxes::FreeAxes(const jit::Program& program, const jit::Shapes& shapes)
    : program_(program), shapes_(shapes), is_live_(program.nodes.size()) {
  parents_.resize(1 + buffer_number(static_cast<std::uint32_t>(program.signature->buffers.size())) * max_rank);
  std::iota(parents_.begin(), parents_.end(), 0);
  for (std::size_t k = 0; k < program.statements.size(); ++k) {
    const ir::Statement& statement = program.statements[k];
    is_live_[statement.value] = true;
    if (statement.target == no_node) {
      join_all(buffer(k), stored(k));
      continue;
    }
    is_live_[statement.target] = true;
    pin(buffer(k));
    pin(stored(k));
  }
  for (auto id = static_cast<NodeId>(program.nodes.size()); id-- > 0;) {
    if (!is_live_[id] || program.nodes[id].op == Op::extent) continue;
    for (const NodeId used : program.nodes[id].operands) {
      if (used != no_node) is_live_[used] = true;
    }
    relate(id);
  }
}

bool FreeAxes::is_input(NodeId id) const {
  const ir::Node& read = program_.nodes[id];
  return read.op == Op::read && std::ranges::count(std::span(program_.statements).first(ir::read_token(read)),
                                                   ir::read_buffer(read), &ir::Statement::buffer) == 0;
}

// Places are numbered through the nodes, their three operands, the statements' values and the buffers.
FreeAxes::Place FreeAxes::operand(NodeId id, int position) const {
  const NodeId used = program_.nodes[id].operands[position];
  return {is_input(used) ? program_.nodes.size() + 3 * id + position : used, shapes_.nodes[used]};
}

FreeAxes::Place FreeAxes::stored(std::size_t statement) const {
  const NodeId value = program_.statements[statement].value;
  return {is_input(value) ? 4 * program_.nodes.size() + statement : value, shapes_.nodes[value]};
}

std::size_t FreeAxes::buffer_number(std::uint32_t buffer) const {
  return 4 * program_.nodes.size() + program_.statements.size() + buffer;
}

FreeAxes::Place FreeAxes::buffer(std::size_t statement) const {
  return {buffer_number(program_.statements[statement].buffer), shapes_.statements[statement]};
}

std::size_t FreeAxes::find(std::size_t slot) const {
  while (parents_[slot] != slot) slot = parents_[slot] = parents_[parents_[slot]];
  return slot;
}

std::vector<FreeAxes::Place> FreeAxes::members(NodeId id, int position) const {
  NodeId rest = program_.nodes[id].operands[position];
  if (rest == no_node) return {};
  if (program_.nodes[rest].op != Op::tuple) return {operand(id, position)};
  std::vector<Place> found;
  for (; program_.nodes[rest].op == Op::tuple; rest = program_.nodes[rest].operands[1])
    found.push_back(operand(rest, 0));
  return found;
}

/// An axis of extent 1 that is broadcast has nothing to cut.
void FreeAxes::join(const Place& a, std::size_t a_axis, const Place& b, std::size_t b_axis) {
  if (a.shape[a_axis].value == b.shape[b_axis].value) parents_[class_of(a, a_axis)] = class_of(b, b_axis);
}

void FreeAxes::join_all(const Place& result, const Place& operand, std::uint64_t except) {
  const std::size_t added = result.shape.size() - operand.shape.size();
  for (std::size_t axis = 0; axis < operand.shape.size(); ++axis) join(result, added + axis, operand, axis);
  pin(result, except);
  pin(operand, except >> added);
}

void FreeAxes::pin(const Place& place, std::uint64_t axes) {
  for (std::size_t axis = 0; axis < max_rank; ++axis) {
    if (has_axis(axes, axis)) parents_[class_of(place, axis)] = find(pinned);
  }
}

bool FreeAxes::relate_view(NodeId id) {
  const ir::Node& view = program_.nodes[id];
  const Place result = node(id);
  const Place source = operand(id, 0);
  switch (view.op) {
    case Op::broadcast_with: join_all(result, operand(id, 1)); [[fallthrough]];
    case Op::broadcast_to: join_all(result, source); return true;
    case Op::slice: join_all(result, source, 1U << view.payload); return true;
    case Op::flip: join_all(result, source, view.payload); return true;
    case Op::permute:
      for (std::size_t axis = 0; axis < view.rank; ++axis)
        join(result, axis, source, (view.payload >> (4 * axis)) & 15U);
      return true;
    case Op::expand_dims:
    case Op::squeeze: {
      const Place& longer = view.op == Op::expand_dims ? result : source;
      const Place& shorter = view.op == Op::expand_dims ? source : result;
      for (std::size_t axis = 0, kept = 0; axis < longer.shape.size(); ++axis) {
        if (!has_axis(view.payload, axis)) join(longer, axis, shorter, kept++);
      }
      return true;
    }
    default: return false;
  }
}

void FreeAxes::relate_product(NodeId id) {
  const ir::Node& product = program_.nodes[id];
  for (int position = 0; position < 2; ++position) {
    const Place factor = operand(id, position);
    for (int axis = 0; axis < std::ssize(factor.shape); ++axis) {
      const int label = label_of(product, position, axis);
      label < product.rank ? join(node(id), label, factor, axis) : pin(factor, 1U << axis);
    }
  }
}

void FreeAxes::relate_attention(NodeId id) {
  const Place result = node(id);
  for (int position = 0; position < 2; ++position) {
    const Place given = operand(id, position);
    const std::size_t rank = given.shape.size();
    const std::size_t keys = rank - 1 - position;
    for (std::size_t axis = 0; axis < rank; ++axis)
      axis == keys ? pin(given, 1U << axis) : join(result, result.shape.size() - rank + axis, given, axis);
  }
  // What a query sees then depends on its position.
  if (is_causal(program_.nodes[id])) pin(result, 1U << (result.shape.size() - 2));
}

void FreeAxes::relate(NodeId id) {
  const ir::Node& op = program_.nodes[id];
  const Place result = node(id);
  const auto join_operands = [&](int first, int end, std::uint64_t except) {
    for (int position = first; position < end; ++position) {
      for (const Place& member : members(id, position)) join_all(result, member, except);
    }
  };
  const ir::OpClass op_class = info(op.op).op_class;
  if (ir::is_elementwise(op.op)) return join_operands(0, 3, 0);
  if (op_class == ir::OpClass::reduction) return join_operands(0, 1, op.payload);
  if (op_class == ir::OpClass::view && relate_view(id)) return;
  if (ir::is_product(op.op)) return relate_product(id);
  switch (op.op) {
    case Op::attend: return relate_attention(id);
    case Op::tuple:
    case Op::tabulate: return;
    case Op::read:
      if (!is_input(id)) join_all(result, {buffer_number(ir::read_buffer(op)), result.shape});
      return;
    case Op::materialize:
    case Op::project:
    case Op::fold:
    case Op::while_loop: return join_operands(0, 3, 0);
    case Op::scan: return join_operands(0, 1, 1U << ir::scan_axis(op));
    case Op::sort:
    case Op::argsort: return join_operands(0, 1, 1U << ir::sort_axis(op));
    default: break;
  }
  pin(result);
  for (int position = 0; position < 3; ++position) {
    for (const Place& member : members(id, position)) pin(member);
  }
}

}  // namespace accy::judging
