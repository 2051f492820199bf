// Rewrites a program for the chosen positions. Extents become literals, so the values that depend on them stay.
#include "judge/sample.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include <accy/ir/binders.hpp>
#include <accy/ir/products.hpp>

#include "jit/extract/scopes.hpp"
#include "judge/arrays.hpp"
#include "judge/free_axes.hpp"

namespace accy::judging {
namespace {

using ir::no_node;
using ir::Node;
using ir::NodeId;
using ir::Op;
using Place = FreeAxes::Place;

/// Taken for a loop whose length depends on data.
constexpr double usual_trips = 32;
/// Those of a product take a tight loop.
constexpr double terms_in_a_step = 32;

/// The two ends, where tails and borders go wrong, and one at random from each of equal stretches between them.
std::vector<std::int64_t> spread(std::int64_t extent, std::int64_t count, std::size_t seed) {
  std::mt19937_64 engine(seed);
  std::vector<std::int64_t> positions(count);
  const std::int64_t ends = std::max<std::int64_t>(count / 8, 1);
  const std::int64_t stretch = (extent - 2 * ends) / (count - 2 * ends);
  for (std::int64_t k = 0; k < count; ++k) {
    const auto inner = ends + (k - ends) * stretch + static_cast<std::int64_t>(engine() % stretch);
    positions[k] = k < ends ? k : k >= count - ends ? extent - count + k : inner;
  }
  return positions;
}

/// A program with at most `limit` positions along each free axis.
class Cut {
 public:
  Cut(const jit::Program& program, const jit::Shapes& shapes, const FreeAxes& axes, std::int64_t limit)
      : program_(program), shapes_(shapes), axes_(axes), limit_(limit) {}

  [[nodiscard]] double steps() const {
    const jit::Scopes scopes(program_.nodes);
    std::vector<double> repeats(program_.nodes.size(), 1);
    double total = 0;
    for (auto id = static_cast<NodeId>(program_.nodes.size()); id-- > 0;) {
      if (!axes_.is_live(id) || axes_.is_input(id)) continue;
      const NodeId binder = scopes.innermost_binder(id);
      if (binder != no_node) repeats[id] = repeats[binder] * runs_of(binder);
      total += repeats[id] * count(axes_.node(id)) * (1 + terms_of(id) / terms_in_a_step);
      for (int k = 0; k < 3 && program_.nodes[id].op != Op::extent; ++k) {
        const NodeId operand = program_.nodes[id].operands[k];
        if (operand != no_node && axes_.is_input(operand)) total += count(axes_.operand(id, k));
      }
    }
    for (std::size_t k = 0; k < program_.statements.size(); ++k) total += count(axes_.buffer(k));
    return total;
  }

  Sample write() && {
    moved_.assign(program_.nodes.size(), no_node);
    for (NodeId id = 0; id < program_.nodes.size(); ++id) {
      if (axes_.is_live(id) && !axes_.is_input(id)) moved_[id] = copy(id);
    }
    sample_.statements = program_.statements;
    for (std::size_t k = 0; k < sample_.statements.size(); ++k) {
      ir::Statement& statement = sample_.statements[k];
      statement.value = use(statement.value, axes_.stored(k));
      if (statement.target != no_node) statement.target = use(statement.target, axes_.buffer(k));
    }
    add_outputs();
    sample_.steps = steps();
    return std::move(sample_);
  }

 private:
  [[nodiscard]] std::int64_t extent(const Place& place, std::size_t axis) const {
    return axes_.is_free(place, axis) ? std::min(place.shape[axis].value, limit_) : place.shape[axis].value;
  }

  [[nodiscard]] double count(const Place& place) const {
    double count = 1;
    for (std::size_t axis = 0; axis < place.shape.size(); ++axis) count *= static_cast<double>(extent(place, axis));
    return count;
  }

  /// How many are summed for each element of a product.
  [[nodiscard]] double terms_of(NodeId id) const {
    const Node& node = program_.nodes[id];
    if (node.op != Op::attend && !ir::is_product(node.op)) return 0;
    const jit::Shape& shape = shapes_.nodes[node.operands[0]];
    double terms = 1;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (node.op == Op::attend ? axis + 1 == std::ssize(shape) : label_of(node, 0, axis) >= node.rank)
        terms *= static_cast<double>(shape[axis].value);
    }
    return terms;
  }

  /// How often a binder's body is worked out.
  [[nodiscard]] double runs_of(NodeId binder) const {
    const Node& node = program_.nodes[binder];
    if (node.op == Op::tabulate) return count(axes_.node(binder));
    const NodeId first = node.operands[0];
    if (node.op == Op::scan) return 2 * count(axes_.operand(first, 0));
    if (node.op != Op::fold) return usual_trips;
    const auto& begin = shapes_.numbers[ir::member(program_.nodes, first, 0)];
    const auto& end = shapes_.numbers[ir::member(program_.nodes, first, 1)];
    return begin && end ? std::max(static_cast<double>(end->value) - static_cast<double>(begin->value), 0.0)
                        : usual_trips;
  }

  Selection selection(const Place& place) {
    Selection selection(place.shape.size());
    for (std::size_t axis = 0; axis < selection.size(); ++axis) {
      if (extent(place, axis) == place.shape[axis].value) continue;
      selection[axis] = spread(place.shape[axis].value, limit_, axes_.class_of(place, axis));
      sample_.is_partial = true;
    }
    return selection;
  }

  NodeId append(const Node& node) {
    sample_.nodes.push_back(node);
    return static_cast<NodeId>(sample_.nodes.size() - 1);
  }

  NodeId literal(std::int64_t value) {
    return append({.op = Op::literal, .dtype = DType::i64, .payload = to_bits(value)});
  }

  std::uint32_t add_buffer(ir::BufferParameter parameter, SampledBuffer buffer) {
    std::ranges::fill(parameter.extents, dyn);
    sample_.parameters.push_back(parameter);
    sample_.buffers.push_back(std::move(buffer));
    return static_cast<std::uint32_t>(sample_.buffers.size() - 1);
  }

  NodeId read(DType dtype, std::uint8_t rank, SampledBuffer buffer) {
    for (const auto& [index, node] : reads_) {
      const SampledBuffer& known = sample_.buffers[index];
      if (known.original == buffer.original && known.selection == buffer.selection && known.table == buffer.table)
        return node;
    }
    const std::uint32_t index = add_buffer({.dtype = dtype, .rank = rank}, std::move(buffer));
    return reads_.emplace_back(index, append({.op = Op::read, .dtype = dtype, .rank = rank, .payload = index})).second;
  }

  NodeId use(NodeId id, const Place& place) {
    if (!axes_.is_input(id)) return moved_[id];
    const Node& node = program_.nodes[id];
    return read(node.dtype, node.rank, {ir::read_buffer(node), selection(place)});
  }

  NodeId copy(NodeId id) {
    Node node = program_.nodes[id];
    if (node.op == Op::extent) return literal(shapes_.nodes[node.operands[0]][node.payload].value);
    if (node.op == Op::variable) return position(node);
    for (int k = 0; k < 3; ++k) {
      if (node.operands[k] != no_node) node.operands[k] = use(node.operands[k], axes_.operand(id, k));
    }
    if (node.op == Op::tabulate || node.op == Op::broadcast_to) {
      node.operands[1] = no_node;
      for (std::size_t axis = node.rank; axis-- > 0;) {
        const NodeId first = literal(extent(axes_.node(id), axis));
        node.operands[1] =
            append({.op = Op::list, .dtype = DType::i64, .operands = {first, node.operands[1], no_node}});
      }
    }
    if (node.op == Op::read) later_reads_.push_back(static_cast<NodeId>(sample_.nodes.size()));
    return append(node);
  }

  /// The variable of a `tabulate` counts through the chosen positions, so a table gives the original one.
  NodeId position(const Node& variable) {
    const NodeId counter = append(variable);
    const auto binder = std::ranges::find_if(program_.nodes, [&](const Node& node) {
      return node.op == Op::tabulate && ir::binder_number(node) == ir::binder_number(variable);
    });
    if (binder == program_.nodes.end()) return counter;
    Selection chosen = selection(axes_.node(static_cast<NodeId>(binder - program_.nodes.begin())));
    std::vector<std::int64_t>& positions = chosen[ir::variable_position(variable)];
    if (positions.empty()) return counter;
    const NodeId table = read(DType::i64, 1, {.table = std::move(positions)});
    const NodeId index = append({.op = Op::tuple, .operands = {counter, append({.op = Op::nothing}), no_node}});
    return append({.op = Op::element, .dtype = DType::i64, .operands = {table, index, no_node}});
  }

  /// They follow the inputs in their own order, which has the results last.
  void add_outputs() {
    const std::vector<ir::BufferParameter>& declared = program_.signature->buffers;
    std::vector<std::uint32_t> moved(declared.size());
    for (std::uint32_t buffer = 0; buffer < declared.size(); ++buffer) {
      const auto statement = std::ranges::find(program_.statements, buffer, &ir::Statement::buffer);
      if (statement == program_.statements.end()) continue;
      Selection chosen = selection(axes_.buffer(statement - program_.statements.begin()));
      chosen.resize(declared[buffer].rank);
      moved[buffer] = add_buffer(declared[buffer], {buffer, std::move(chosen)});
    }
    for (ir::Statement& statement : sample_.statements) statement.buffer = moved[statement.buffer];
    for (const NodeId id : later_reads_) {
      Node& node = sample_.nodes[id];
      node.payload = ir::read_payload(moved[ir::read_buffer(node)], ir::read_token(node));
    }
  }

  const jit::Program& program_;
  const jit::Shapes& shapes_;
  const FreeAxes& axes_;
  std::int64_t limit_;
  Sample sample_;
  std::vector<NodeId> moved_;
  std::vector<std::pair<std::uint32_t, NodeId>> reads_;  ///< Each input buffer, and the node that reads it.
  std::vector<NodeId> later_reads_;                      ///< Of what a statement has written.
};

}  // namespace

Array select(const HostView& view, const Selection& selection) {
  Array array{view.dtype, view.shape, {}};
  for (std::size_t axis = 0; axis < selection.size(); ++axis) {
    if (!selection[axis].empty()) array.shape[axis] = std::ssize(selection[axis]);
  }
  array.elements.resize(count_of(array.shape));
  Dimensions index(array.shape.size());
  for (Bits& element : array.elements) {
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < index.size(); ++axis)
      offset += view.strides[axis] * (selection[axis].empty() ? index[axis] : selection[axis][index[axis]]);
    std::memcpy(&element, view.data + offset * size_of(view.dtype), size_of(view.dtype));
    for (std::size_t axis = index.size(); axis-- > 0;) {
      if (++index[axis] < array.shape[axis]) break;
      index[axis] = 0;
    }
  }
  return array;
}

Sample sample_of(const jit::Program& program, const jit::Shapes& shapes, double steps) {
  constexpr std::int64_t least = 4;
  const FreeAxes axes(program, shapes);
  const auto steps_at = [&](std::int64_t limit) { return Cut(program, shapes, axes, limit).steps(); };
  // Where most of the work cannot be cut, little is saved by cutting the rest to the bone.
  const double most = std::max(steps, 1.25 * steps_at(least));
  std::int64_t limit = std::int64_t{1} << 40;
  while (limit > least && steps_at(limit) > most) limit /= 2;
  return Cut(program, shapes, axes, limit).write();
}

}  // namespace accy::judging
