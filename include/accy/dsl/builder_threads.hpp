// The part of the builder that records a Group kernel: its statements in order, and the blocks that they stand in.
#pragma once

#include <cstdint>
#include <initializer_list>

#include <accy/dsl/builder.hpp>
#include <accy/ir/threads.hpp>

namespace accy::detail {

constexpr NodeId Builder::place_of(NodeId array, const NodeId* indices, int rank) {
  if (is_per_thread()) return add(Op::element, recorded_.items[array].dtype, 0, 0, array, tuple(indices, rank));
  note(Mistake::needs_group);
  return array;
}

constexpr NodeId Builder::element(NodeId array, const NodeId* indices, int rank, ir::OutOfRange outside) {
  const ir::Node node = recorded_.items[array];
  if (!is_per_thread()) {
    return add(Op::element, node.dtype, 0, static_cast<std::uint64_t>(outside), array, tuple(indices, rank));
  }
  if (ir::read_token(node) != 0 && ir::read_token(node) <= last_change_) note(Mistake::whole_array);
  if (outside == ir::OutOfRange::zero) return load_in_thread(place_of(array, indices, rank));
  NodeId inside[max_rank]{};
  for (int axis = 0; axis < rank; ++axis) inside[axis] = bring_inside(indices[axis], extent(array, axis), outside);
  return load_in_thread(place_of(array, inside, rank));
}

constexpr NodeId Builder::access(ir::Statement statement, NodeId place, std::initializer_list<NodeId> values) {
  NodeId operands[max_rank + 2]{};
  int count = 0;
  check_in_scope(place, recorded_.size);
  ir::Node array = recorded_.items[place];
  if (array.op == Op::element) {
    for (NodeId rest = array.operands[1]; recorded_.items[rest].op == Op::tuple;
         rest = recorded_.items[rest].operands[1]) {
      operands[count++] = recorded_.items[rest].operands[0];
    }
    array = recorded_.items[array.operands[0]];
  }
  if ((array.op != Op::read && array.op != Op::shared) || array.rank != count) note(Mistake::whole_array);
  for (const NodeId value : values) operands[count++] = value;
  statement.buffer = ir::read_buffer(array);
  statement.is_shared = array.op == Op::shared;
  return step(statement, operands, count, array.dtype);
}

constexpr NodeId Builder::step(ir::Statement statement, const NodeId* operands, int count, DType outcome) {
  using Kind = ir::StatementKind;
  const Kind kind = statement.kind;
  if (!is_per_thread()) note(Mistake::needs_group);
  if (ir::closes_block(kind)) {
    while (last_users_.size < recorded_.size) last_users_.push(no_node);
    for (NodeId id = open_blocks_.items[--open_blocks_.size].first; id < recorded_.size; ++id) {
      if (last_users_.items[id] == no_node) last_users_.items[id] = recorded_.size - 1;
    }
  }
  statement.value = tuple(operands, count);
  const std::uint32_t position = statements.push(statement);
  if (kind != Kind::load && (kind < Kind::variable || kind > Kind::set)) last_change_ = statements.size;
  if (ir::opens_block(kind)) open_blocks_.push({++blocks, recorded_.size});
  return add(Op::outcome, outcome, 0, position);
}

constexpr NodeId Builder::load_in_thread(NodeId place) {
  const ir::Node node = recorded_.items[place];
  if (node.op == Op::outcome) return use_variable(ir::StatementKind::get, place, {});
  if (node.rank == 0) return access({ir::StatementKind::load}, place);
  if (node.op != Op::read && node.op != Op::shared) return place;
  return add(node.op, node.dtype, node.rank, ir::read_payload(ir::read_buffer(node), last_change_ + 1));
}

constexpr void Builder::store_in_thread(NodeId place, NodeId value) {
  if (recorded_.items[place].op == Op::outcome) {
    use_variable(ir::StatementKind::set, place, {value});
  } else {
    access({ir::StatementKind::write}, place, {value});
  }
}

constexpr NodeId Builder::use_variable(ir::StatementKind kind, NodeId variable,
                                       std::initializer_list<NodeId> operands) {
  check_in_scope(variable, recorded_.size);
  const ir::Node node = recorded_.items[variable];
  return step({kind, static_cast<std::uint32_t>(node.payload)}, operands, node.dtype);
}

constexpr NodeId Builder::bring_inside(NodeId index, NodeId length, ir::OutOfRange outside) {
  const auto apply = [this](Op op, NodeId a, NodeId b) { return add(op, DType::i64, 0, 0, a, b); };
  if (outside == ir::OutOfRange::wrap) return apply(Op::remainder, index, length);
  const NodeId last = apply(Op::subtract, length, add(Op::literal, DType::i64, 0, 1));
  return apply(Op::maximum, apply(Op::minimum, index, last), add(Op::literal, DType::i64, 0, 0));
}

constexpr void Builder::check_threads() {
  for (NodeId id = 0; id < nodes.size; ++id) {
    const ir::Node& node = nodes.items[id];
    const bool is_single = node.rank == 0 && (ir::is_elementwise(node.op) || node.operands[0] == no_node ||
                                              node.op == Op::tuple || node.op == Op::extent);
    if (!is_single && node.op != Op::read) note(Mistake::whole_array);
    if (node.op == Op::tuple && nodes.items[node.operands[0]].rank != 0) note(Mistake::whole_array);
  }
  const ir::ProgramView program = view();
  const ir::Divergence divergence(program);
  if (divergence.splits_barrier) note(Mistake::divergent_barrier);
  if (divergence.splits_subgroup) note(Mistake::divergent_subgroup);
  if (group.threads() % ir::widest_subgroup != 0 && ir::uses_subgroups(program)) note(Mistake::partial_subgroup);
}

}  // namespace accy::detail
