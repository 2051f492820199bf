// Evaluates nodes, and runs the bodies of `tabulate`, loops and scans.
#include "judge/values.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "judge/elements.hpp"
#include "judge/products.hpp"
#include "judge/reorder.hpp"

namespace accy::judging {

using ir::NodeId;
using ir::Op;

Values::Values(std::span<const ir::Node> nodes, const std::vector<Array>& buffers, std::span<const Bits> scalars)
    : nodes_(nodes), buffers_(buffers), scalars_(scalars), scopes_(nodes), values_(nodes.size()) {
  for (NodeId id = 0; id < nodes.size(); ++id) {
    const ir::Node& node = nodes[id];
    values_[id] = {node.dtype, {}, {0}};
    if (!ir::is_binder(node.op)) continue;
    bodies_.resize(std::max<std::size_t>(bodies_.size(), ir::binder_number(node) + 1));
    Body& body = bodies_[ir::binder_number(node)];
    std::vector<bool> in_condition(id);
    if (node.op == Op::while_loop) in_condition[node.operands[0]] = true;
    for (NodeId inner = id; inner-- > 0;) {
      for (const NodeId operand : nodes[inner].operands) {
        if (in_condition[inner] && operand != ir::no_node) in_condition[operand] = true;
      }
    }
    for (NodeId inner = 0; inner < id; ++inner) {
      if (scopes_.innermost_binder(inner) != id) continue;
      (nodes[inner].op == Op::variable ? body.variables
       : in_condition[inner]           ? body.condition
                                       : body.rest)
          .push_back(inner);
    }
  }
}

void Values::evaluate_if_closed(NodeId id) {
  if (scopes_.is_closed(id)) evaluate(id);
}

void Values::evaluate(const std::vector<NodeId>& ids) {
  for (const NodeId id : ids) evaluate(id);
}

void Values::evaluate(NodeId id) {
  const ir::Node& node = nodes_[id];
  if (node.op == Op::tuple || node.op == Op::nothing || evaluate_single_element(id)) return;
  if (ir::is_binder(node.op)) return evaluate_binder(id);
  values_[id] = array_of(node);
}

/// Most nodes of a body are single elements, which are worked out in place. A state of rank 0 may hold an array, but
/// only a `broadcast_with` of a higher rank reads it.
bool Values::evaluate_single_element(NodeId id) {
  const ir::Node& node = nodes_[id];
  if (node.op == Op::element) {
    std::int64_t indices[max_rank] = {};
    std::size_t rank = 0;
    for (NodeId rest = node.operands[1]; nodes_[rest].op == Op::tuple; rest = nodes_[rest].operands[1]) {
      indices[rank++] = from_bits<std::int64_t>(values_[nodes_[rest].operands[0]].elements[0]);
    }
    values_[id].elements[0] =
        rehearsing_ ? 0 : element(values_[node.operands[0]], {indices, rank}, ir::out_of_range(node));
    return true;
  }
  if (!ir::is_elementwise(node.op)) return false;
  Bits operands[3] = {};
  DType type = node.dtype;
  for (int k = 0; k < info(node.op).arity; ++k) {
    const Array& operand = values_[node.operands[k]];
    if (!operand.shape.empty() || !values_[id].shape.empty()) return false;
    operands[k] = operand.elements[0];
    type = operand.dtype;
  }
  values_[id].elements[0] = apply(node.op, node.dtype, type, operands[0], operands[1], operands[2]);
  return true;
}

Array Values::array_of(const ir::Node& node) const {
  const Array* const operands[] = {&(*this)[node.operands[0]], &(*this)[node.operands[1]], &(*this)[node.operands[2]]};
  const Array& first = *operands[0];
  switch (node.op) {
    case Op::literal: return {node.dtype, {}, {node.payload}};
    case Op::scalar: return {node.dtype, {}, {scalars_[node.payload]}};
    case Op::read: return buffers_.at(ir::read_buffer(node));
    case Op::extent: return {DType::i64, {}, {to_bits(first.shape.at(node.payload))}};
    case Op::materialize: return first;
    case Op::project: return bodies_[ir::binder_number(nodes_[node.operands[0]])].results.at(node.payload);
    case Op::sort:
    case Op::argsort: return sort(node, first);
    case Op::scatter_add: return rehearsing_ ? first : scatter_add(first, *operands[1], *operands[2]);
    case Op::attend: return attend(node, first, *operands[1]);
    case Op::convolvable: check_convolution(first, *operands[1], *operands[2]); return first;
    case Op::list: {
      Array list = *operands[1];
      list.elements.insert(list.elements.begin(), first.elements.at(0));
      ++list.shape[0];
      return list;
    }
    default: break;
  }
  if (info(node.op).op_class == ir::OpClass::view) return view(node, first, *operands[1]);
  if (info(node.op).op_class == ir::OpClass::reduction) return reduce(node, first);
  if (info(node.op).op_class == ir::OpClass::product) return multiply(node, first, *operands[1]);
  return map(node, std::span(operands).first(info(node.op).arity));
}

std::vector<Array> Values::members(NodeId tuple) const {
  std::vector<Array> found;
  for (; nodes_[tuple].op == Op::tuple; tuple = nodes_[tuple].operands[1])
    found.push_back(values_[nodes_[tuple].operands[0]]);
  return found;
}

void Values::bind(NodeId binder, std::span<const Bits> variables) {
  for (const NodeId id : bodies_[ir::binder_number(nodes_[binder])].variables) {
    values_[id].elements[0] = variables[ir::variable_position(nodes_[id])];
  }
}

void Values::bind_arrays(NodeId binder, const std::vector<Array>& variables) {
  for (const NodeId id : bodies_[ir::binder_number(nodes_[binder])].variables) {
    const std::uint32_t position = ir::variable_position(nodes_[id]);
    if (position < variables.size()) values_[id] = variables[position];
  }
}

void Values::evaluate_binder(NodeId id) {
  const ir::Node& node = nodes_[id];
  const Dimensions shape = rehearse(id);
  if (node.op == Op::tabulate) return tabulate(id, shape);
  std::vector<Array>& results = bodies_[ir::binder_number(node)].results;
  results = members(node.operands[node.op == Op::scan ? 0 : 1]);
  for (Array& result : results) result = broadcast(result, shape);
  if (node.op == Op::scan) return scan(id);
  if (rehearsing_) return;
  return node.op == Op::fold ? fold(id) : loop_while(id, shape);
}

/// The shape over which the binder runs. Meets the body's errors of shape, even if the body is never run.
Dimensions Values::rehearse(NodeId id) {
  const ir::Node& node = nodes_[id];
  if (rehearsing_ || scopes_.is_closed(id) || (ir::is_loop(node.op) && node.rank > 0)) {
    const bool was_rehearsing = std::exchange(rehearsing_, true);
    if (ir::is_loop(node.op)) bind_arrays(id, members(node.operands[1]));
    evaluate(bodies_[ir::binder_number(node)].condition);
    evaluate(bodies_[ir::binder_number(node)].rest);
    rehearsing_ = was_rehearsing;
  }
  if (node.op == Op::tabulate) return values_[node.operands[1]].values<std::int64_t>();
  if (node.op == Op::scan) return values_[ir::member(nodes_, node.operands[0], 0)].shape;
  if (node.rank == 0) return {};
  Dimensions shape = node.op == Op::while_loop ? values_[node.operands[0]].shape : Dimensions{};
  for (const NodeId states : {node.operands[1], node.operands[2]}) {
    for (const Array& state : members(states)) shape = common_shape(shape, state.shape);
  }
  return shape;
}

void Values::tabulate(NodeId id, const Dimensions& shape) {
  const ir::Node& node = nodes_[id];
  Array result{node.dtype, shape, std::vector<Bits>(count_of(shape))};
  std::vector<Bits> index(shape.size());
  for (std::size_t at = 0; at < result.elements.size() && !rehearsing_; ++at) {
    bind(id, index);
    evaluate(bodies_[ir::binder_number(node)].rest);
    result.elements[at] = values_[node.operands[0]].elements[0];
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < to_bits(shape[axis])) break;
      index[axis] = 0;
    }
  }
  values_[id] = std::move(result);
}

void Values::fold(NodeId id) {
  const ir::Node& node = nodes_[id];
  Body& body = bodies_[ir::binder_number(node)];
  const auto bound = [&](int k) {
    return from_bits<std::int64_t>(values_[ir::member(nodes_, node.operands[0], k)].elements[0]);
  };
  const std::size_t count = body.results.size();
  body.results.push_back({DType::i64, {}, {0}});
  for (std::int64_t counter = bound(0); counter < bound(1); ++counter) {
    body.results[count].elements[0] = to_bits(counter);
    bind_arrays(id, body.results);
    evaluate(body.rest);
    for (std::size_t k = 0; k < count; ++k) {
      const Array& next = values_[ir::member(nodes_, node.operands[2], k)];
      if (next.shape == body.results[k].shape) {
        body.results[k].elements = next.elements;
      } else {
        body.results[k] = broadcast(next, body.results[k].shape);
      }
    }
  }
}

void Values::loop_while(NodeId id, const Dimensions& shape) {
  const ir::Node& node = nodes_[id];
  Body& body = bodies_[ir::binder_number(node)];
  const bool is_masked = running_ != nullptr && running_->shape == shape && !shape.empty();
  Array running = is_masked ? *running_ : broadcast({DType::boolean, {}, {1}}, shape);
  const Array* const outer = std::exchange(running_, &running);
  for (;;) {
    bind_arrays(id, body.results);
    evaluate(body.condition);
    const Array condition = broadcast(values_[node.operands[0]], shape);
    for (std::size_t at = 0; at < running.elements.size(); ++at) running.elements[at] &= condition.elements[at];
    if (std::ranges::count(running.elements, 1) == 0) break;
    evaluate(body.rest);
    for (std::size_t k = 0; k < body.results.size(); ++k) {
      const Array next = broadcast(values_[ir::member(nodes_, node.operands[2], k)], shape);
      for (std::size_t at = 0; at < next.elements.size(); ++at) {
        if (running.elements[at] != 0) body.results[k].elements[at] = next.elements[at];
      }
    }
  }
  running_ = outer;
}

void Values::scan(NodeId id) {
  const ir::Node& node = nodes_[id];
  std::vector<Array>& results = bodies_[ir::binder_number(node)].results;
  const std::vector<Array> inputs = results;
  const std::vector<Array> identities = members(node.operands[1]);
  const std::size_t width = inputs.size();
  const ir::ScanKind kind = ir::scan_kind(node);
  for (Array& result : results) {
    if (kind == ir::ScanKind::total) result.shape[ir::scan_axis(node)] = 1;
    result.elements.resize(count_of(result.shape));
  }
  const Lines from(inputs[0].shape, ir::scan_axis(node));
  const Lines to(results[0].shape, ir::scan_axis(node));
  // How many elements the first result of a line covers.
  const std::int64_t covered = kind == ir::ScanKind::total ? from.length : kind == ir::ScanKind::inclusive ? 1 : 0;
  for (std::int64_t number = 0; number < from.count && !rehearsing_; ++number) {
    std::vector<Bits> line;
    for (std::int64_t step = 0; step < from.length; ++step) {
      for (const Array& input : inputs) line.push_back(input.elements[from.position(number, step)]);
    }
    scan_line(id, line);
    for (std::int64_t step = 0; step < to.length; ++step) {
      for (std::size_t k = 0; k < width; ++k) {
        results[k].elements[to.position(number, step)] =
            step + covered == 0 ? identities[k].elements[0] : line[(step + covered - 1) * width + k];
      }
    }
  }
}

/// Makes the interleaved tuples their own inclusive prefixes. They are grouped as a tree, which keeps rounding small.
void Values::scan_line(NodeId id, std::vector<Bits>& line) {
  const ir::Node& node = nodes_[id];
  const Body& body = bodies_[ir::binder_number(node)];
  const std::size_t width = body.results.size();
  const std::size_t length = line.size() / width;
  std::vector<Bits> operands(2 * width);
  const auto join_pairs = [&](std::size_t first, std::size_t distance) {
    for (std::size_t right = first; right < length; right += 2 * distance) {
      std::copy_n(&line[(right - distance) * width], width, operands.data());
      std::copy_n(&line[right * width], width, operands.data() + width);
      bind(id, operands);
      evaluate(body.rest);
      for (std::size_t k = 0; k < width; ++k) {
        line[right * width + k] = values_[ir::member(nodes_, node.operands[2], k)].elements[0];
      }
    }
  };
  for (std::size_t distance = 1; distance < length; distance *= 2) join_pairs(2 * distance - 1, distance);
  for (std::size_t distance = std::bit_floor(length); distance > 0; distance /= 2)
    join_pairs(3 * distance - 1, distance);
}

}  // namespace accy::judging
