// Records a program while a kernel's body runs, in the C++ compiler or at run time.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include <accy/dsl/mistake.hpp>
#include <accy/ir/binders.hpp>
#include <accy/ir/list.hpp>
#include <accy/ir/program.hpp>
#include <accy/ir/threads.hpp>

namespace accy::detail {

using ir::no_node;
using ir::NodeId;
using ir::Op;

/// The extents of a value, as far as tracing knows them.
struct KnownShape {
  int rank = 0;
  std::int64_t extents[max_rank] = {dyn, dyn, dyn, dyn, dyn, dyn, dyn, dyn};
};

/// Those of two operands that do not fit each other.
struct KnownShapes {
  KnownShape first;
  KnownShape second;
};

/// A *place* is what can be written: the node that `declare` gave for a buffer, or a chain of views that ends in it.
/// In a Group kernel it may also be a shared array, an `element` of either, or the outcome of a `variable` statement.
/// builder_threads.hpp defines the members for such kernels.
class Builder {
 public:
  /// What new floating-point nodes are allowed.
  struct Freedom {
    Math math = Math::exact;
    bool keep_order = false;
  };

  constexpr explicit Builder(Math math) : freedom{math}, math_(math) {}

  /// Keeps the first mistake only.
  constexpr void note(Mistake found) {
    if (mistake == Mistake::none) mistake = found;
  }

  template <Mistake Found, class Culprit>
  constexpr auto refuse() {
    detail::refuse<Found, Culprit>();
    mistake = Mistake::reported;
  }

  /// Gives the buffer as it is before the launch.
  constexpr NodeId declare(const ir::BufferParameter& buffer) {
    const NodeId initial = add(Op::read, buffer.dtype, buffer.rank, buffers.push(buffer));
    contents_.push({.value = buffer.role == ir::BufferRole::out ? no_node : initial});
    return initial;
  }

  constexpr NodeId declare(const ir::ScalarParameter& scalar) {
    return add(Op::scalar, scalar.dtype, 0, scalars.push(scalar));
  }

  constexpr NodeId declare_shared(const ir::BufferParameter& array) {
    return add(Op::shared, array.dtype, array.rank, shared.push({array, buffers.size}));
  }

  /// Makes this a Group kernel. Gives the first of the numbers of groups, which are consecutive nodes.
  constexpr NodeId declare(ir::GroupSize size) {
    group = size;
    for (const char* count : {"group_count(0)", "group_count(1)", "group_count(2)"}) {
      declare(ir::ScalarParameter{count, DType::i64});
    }
    return recorded_.size - ir::group_dimensions;
  }

  /// For a scalar declared with no name, which takes the type of its first use.
  constexpr NodeId use_scalar(NodeId id, DType type, std::string_view scalar_name) {
    ir::ScalarParameter& scalar = scalars.items[recorded_.items[id].payload];
    if (scalar.name.empty()) {
      scalar = {scalar_name, type};
      recorded_.items[id].dtype = type;
    }
    return convert(id, type);
  }

  /// A node that does no arithmetic.
  constexpr NodeId add(Op op, DType type, int rank, std::uint64_t payload, NodeId a = no_node, NodeId b = no_node) {
    return recorded_.push({op, type, static_cast<std::uint8_t>(rank), Math::exact, false, {a, b, no_node}, payload});
  }

  constexpr NodeId compute(Op op, DType type, int rank, std::uint64_t payload, NodeId a, NodeId b = no_node,
                           NodeId c = no_node) {
    const Freedom given = type >= DType::f16 ? freedom : Freedom{};
    return recorded_.push(
        {op, type, static_cast<std::uint8_t>(rank), given.math, given.keep_order, {a, b, c}, payload});
  }

  constexpr NodeId convert(NodeId id, DType type) {
    return recorded_.items[id].dtype == type ? id : compute(Op::cast, type, recorded_.items[id].rank, 0, id);
  }

  constexpr NodeId extent(NodeId id, int axis) {
    const ir::Node& node = recorded_.items[id];
    const std::int64_t fixed = node.op == Op::read     ? buffers.items[ir::read_buffer(node)].extents[axis]
                               : node.op == Op::shared ? shared.items[ir::read_buffer(node)].array.extents[axis]
                                                       : dyn;
    return fixed != dyn ? add(Op::literal, DType::i64, 0, fixed) : add(Op::extent, DType::i64, 0, axis, id);
  }

  [[nodiscard]] constexpr const ir::Node& recorded(NodeId id) const { return recorded_.items[id]; }

  /// A list of i64 values, for a view.
  constexpr NodeId list(const NodeId* entries, int count) {
    has_lists_ = true;
    NodeId rest = no_node;
    while (count-- > 0) rest = add(Op::list, DType::i64, 0, 0, entries[count], rest);
    return rest;
  }

  constexpr NodeId tuple(const NodeId* members, int count) {
    NodeId rest = add(Op::nothing, DType::boolean, 0, 0);
    while (count-- > 0) rest = add(Op::tuple, DType::boolean, 0, 0, members[count], rest);
    return rest;
  }

  /// Starts a body, and gives the number of its binder.
  constexpr std::uint32_t open() {
    ++open_bodies_;
    return body_starts_.push(recorded_.size);
  }

  constexpr NodeId variable(std::uint32_t binder, std::uint32_t position, DType type) {
    return add(Op::variable, type, 0, ir::variable_payload(binder, position));
  }

  /// Ends the innermost body with its binder. The first `array_states` variables stand for elements of arrays.
  constexpr NodeId close(const ir::Node& binder, std::uint32_t array_states = 0) {
    --open_bodies_;
    const NodeId first = body_starts_.items[ir::binder_number(binder)];
    ir::List<Dependence> depends(recorded_.size - first);
    while (last_users_.size < recorded_.size) last_users_.push(no_node);
    for (NodeId id = first; id < recorded_.size; ++id) {
      const ir::Node& node = recorded_.items[id];
      Dependence& found = depends.items[id - first];
      if (node.op == Op::variable && ir::binder_number(node) == ir::binder_number(binder)) {
        found = {true, ir::variable_position(node) < array_states};
      }
      for (int k = 0; k < 3 && node.operands[k] != no_node; ++k) {
        if (node.operands[k] < first) continue;
        const Dependence& operand = depends.items[node.operands[k] - first];
        found.on_variable = found.on_variable || operand.on_variable;
        found.on_array_state = found.on_array_state || (operand.on_array_state && ir::uses_elements(node.op, k));
      }
      if (found.on_array_state && !stays_in_place(node.op)) note(Mistake::array_state);
      if (found.on_variable && last_users_.items[id] == no_node) last_users_.items[id] = recorded_.size;
    }
    return recorded_.push(binder);
  }

  /// `id` with the same value, but failing at launch unless it has the shape in that list. The one view needs each
  /// extent to be as listed or 1, and the other needs the same number of elements.
  constexpr NodeId with_shape(NodeId id, NodeId shape) {
    const ir::Node node = recorded_.items[id];
    const NodeId repeated = add(Op::broadcast_to, node.dtype, node.rank, 0, id, shape);
    const NodeId reshaped = add(Op::reshape, node.dtype, node.rank, 0, id, shape);
    return broadcast_with(broadcast_with(id, repeated), reshaped);
  }

  /// The value of `id`, whose shape becomes that of both broadcast together.
  constexpr NodeId broadcast_with(NodeId id, NodeId other) {
    const int rank = recorded_.items[id].rank;
    const int other_rank = recorded_.items[other].rank;
    if (other_rank == 0) return id;
    return add(Op::broadcast_with, recorded_.items[id].dtype, rank < other_rank ? other_rank : rank, 0, id, other);
  }

  /// What the place holds after the statements so far.
  constexpr NodeId load(NodeId place) {
    if (is_per_thread()) return load_in_thread(place);
    ir::Node node = recorded_.items[place];
    if (node.op != Op::read) {
      node.operands[0] = load(node.operands[0]);
      return recorded_.push(node);
    }
    const NodeId value = contents_.items[ir::read_buffer(node)].value;
    if (value == no_node) note(Mistake::reads_unwritten);
    return value == no_node ? place : value;
  }

  constexpr void store(NodeId place, NodeId value) {
    if (is_per_thread()) return store_in_thread(place, value);
    if (open_bodies_ > 0) note(Mistake::store_in_body);
    check_in_scope(value, recorded_.size);
    const NodeId whole = whole_of(place);
    const ir::Node read = recorded_.items[whole];
    const std::uint32_t buffer = ir::read_buffer(read);
    Contents& contents = contents_.items[buffer];
    if (place != whole) {
      statements.push({ir::StatementKind::store, buffer, place, value});
      contents = {.value = add(Op::read, read.dtype, read.rank, ir::read_payload(buffer, statements.size))};
      return;
    }
    if (contents.forwarded != no_statement) statements.items[contents.forwarded].kind = ir::StatementKind::check;
    contents = {broadcast_with(value, whole), statements.push({ir::StatementKind::store, buffer, no_node, value})};
  }

  /// The place of one element of a buffer or a shared array.
  constexpr NodeId place_of(NodeId array, const NodeId* indices, int rank);

  /// In a Group kernel the element is read now, and so the array must not be a snapshot from before some write.
  constexpr NodeId element(NodeId array, const NodeId* indices, int rank, ir::OutOfRange outside);

  /// Adds a statement to a Group kernel, and gives its outcome.
  constexpr NodeId step(ir::Statement statement, std::initializer_list<NodeId> operands = {},
                        DType outcome = DType::boolean) {
    return step(statement, operands.begin(), static_cast<int>(operands.size()), outcome);
  }

  /// The same for a statement that reads or writes a place of rank 0 in memory.
  constexpr NodeId access(ir::Statement statement, NodeId place, std::initializer_list<NodeId> values = {});

  /// For the assignment of a C++ variable that was made when `blocks` had this value. Tracing runs a block once, so the
  /// variable would change whether or not the block ran.
  constexpr void check_assignment(std::uint32_t blocks_before) {
    if (open_blocks_.size > 0 && blocks_before < open_blocks_.items[open_blocks_.size - 1].number) {
      note(Mistake::escapes_block);
    }
  }

  /// Keeps the shape errors of `value`, which nothing stores, by a check on the buffer of `place` that cannot itself
  /// fail.
  constexpr void keep_errors(NodeId place, NodeId value) {
    if (is_per_thread()) return note(Mistake::whole_array);
    const ir::Node read = recorded_.items[whole_of(place)];
    statements.push({ir::StatementKind::check, ir::read_buffer(read), no_node, convert(extent(value, 0), read.dtype)});
  }

  constexpr void give_result(std::string_view result_name, NodeId value) {
    const ir::Node node = recorded_.items[value];
    store(declare({result_name, ir::BufferRole::result, node.dtype, node.rank}), value);
  }

  /// Keeps the nodes that the statements need, numbered depth first. Compilers evaluate operands in different orders,
  /// and this makes the program the same under all of them.
  constexpr void finish() {
    ir::List<NodeId> numbers(recorded_.size);  // One more than the new position, or 0.
    for (std::uint32_t k = 0; k < statements.size; ++k) {
      ir::Statement& statement = statements.items[k];
      if (statement.target != no_node) statement.target = keep(statement.target, numbers.items);
      statement.value = keep(statement.value, numbers.items);
    }
    if (body_starts_.size > 0) renumber_binders();
    if (has_lists_) check_bounds_are_on_host();
    if (is_per_thread() && mistake == Mistake::none) check_threads();
  }

  [[nodiscard]] constexpr bool is_per_thread() const { return group.x != 0; }

  /// Valid after `finish`.
  [[nodiscard]] constexpr ir::ProgramView view() const {
    return {name, math_, buffers.view(), scalars.view(), nodes.view(), statements.view(), group, shared.view()};
  }

  std::string_view name;
  Freedom freedom;
  Mistake mistake = Mistake::none;
  KnownShapes misfits;  ///< For `Mistake::inner_sizes`.
  ir::List<ir::BufferParameter> buffers;
  ir::List<ir::ScalarParameter> scalars;
  ir::List<ir::Node> nodes;
  ir::List<ir::Statement> statements;
  ir::GroupSize group;
  ir::List<ir::SharedParameter> shared;
  std::uint32_t blocks = 0;  ///< How many branches and loops of a Group kernel have begun.

 private:
  static constexpr std::uint32_t no_statement = ~std::uint32_t{0};

  struct Contents {
    NodeId value = no_node;
    /// The whole store that `value` comes from. Nothing has read it from memory, so a later one may replace it.
    std::uint32_t forwarded = no_statement;
  };

  struct Dependence {
    bool on_variable = false;
    bool on_array_state = false;
  };

  struct Block {
    std::uint32_t number = 0;
    NodeId first = 0;
  };

  constexpr NodeId step(ir::Statement statement, const NodeId* operands, int count, DType outcome);
  constexpr NodeId load_in_thread(NodeId place);
  constexpr void store_in_thread(NodeId place, NodeId value);
  constexpr NodeId use_variable(ir::StatementKind kind, NodeId variable, std::initializer_list<NodeId> operands);
  constexpr NodeId bring_inside(NodeId index, NodeId length, ir::OutOfRange outside);
  constexpr void check_threads();

  /// Whether each element of the result needs only the operands' elements at the same place.
  static constexpr bool stays_in_place(Op op) {
    return ir::is_elementwise(op) || ir::is_loop(op) || op == Op::broadcast_with || op == Op::variable ||
           op == Op::tuple || op == Op::project;
  }

  constexpr void check_in_scope(NodeId id, NodeId user) {
    if (id >= last_users_.size || user <= last_users_.items[id]) return;
    note(is_per_thread() ? Mistake::escapes_block : Mistake::escaped_variable);
  }

  constexpr void renumber_binders() {
    ir::List<std::uint32_t> numbers(body_starts_.size);  // One more than the new number, or 0.
    std::uint32_t count = 0;
    for (NodeId id = 0; id < nodes.size; ++id) {
      ir::Node& node = nodes.items[id];
      if (node.op != Op::variable && !ir::is_binder(node.op)) continue;
      std::uint32_t& number = numbers.items[ir::binder_number(node)];
      if (number == 0) number = ++count;
      node.payload = node.payload - ir::binder_number(node) + (number - 1);
    }
  }

  [[nodiscard]] constexpr NodeId whole_of(NodeId place) const {
    while (recorded_.items[place].op != Op::read) place = recorded_.items[place].operands[0];
    return place;
  }

  /// Walks with a stack of its own, because chains may be far longer than a compiler lets calls nest.
  constexpr NodeId keep(NodeId root, NodeId* numbers) {
    ir::List<NodeId> path;
    for (NodeId id = root; numbers[root] == 0;) {
      const NodeId* operands = recorded_.items[id].operands;
      int k = 0;
      while (k < 3 && operands[k] != no_node && numbers[operands[k]] != 0) ++k;
      if (k < 3 && operands[k] != no_node) {
        path.push(id);
        id = operands[k];
        continue;
      }
      numbers[id] = nodes.push(recorded_.items[id]) + 1;
      while (k-- > 0) {
        nodes.items[nodes.size - 1].operands[k] = numbers[operands[k]] - 1;
        if (last_users_.size > 0) check_in_scope(operands[k], id);
      }
      if (path.size > 0) id = path.items[--path.size];
    }
    return numbers[root] - 1;
  }

  constexpr void check_bounds_are_on_host() {
    ir::List<bool> on_device(nodes.size);
    for (NodeId id = 0; id < nodes.size; ++id) {
      const ir::Node& node = nodes.items[id];
      bool& found = on_device.items[id];
      found = node.op == Op::read || node.op == Op::variable || node.op == Op::element;
      for (int k = 0; k < 3 && node.operands[k] != no_node && node.op != Op::extent; ++k) {
        found = found || on_device.items[node.operands[k]];
      }
      if (found && node.op == Op::list) note(Mistake::bound_on_device);
    }
  }

  Math math_;
  ir::List<ir::Node> recorded_;
  ir::List<Contents> contents_;
  bool has_lists_ = false;
  int open_bodies_ = 0;
  ir::List<NodeId> body_starts_;
  /// For a node that depends on the variables of a body that has ended, that body's binder. For a node of a block that
  /// has ended, the block's last. Otherwise `no_node`.
  ir::List<NodeId> last_users_;
  ir::List<Block> open_blocks_;
  std::uint32_t last_change_ = 0;  ///< The statements up to the last one after which memory may hold other values.
};

/// Changes the freedom of new nodes while it lives.
class FreedomScope {
 public:
  constexpr FreedomScope(Builder& builder, Builder::Freedom freedom) : builder_(builder), outer_(builder.freedom) {
    builder.freedom = freedom;
  }
  FreedomScope(const FreedomScope&) = delete;
  FreedomScope& operator=(const FreedomScope&) = delete;
  constexpr ~FreedomScope() { builder_.freedom = outer_; }

 private:
  Builder& builder_;
  Builder::Freedom outer_;
};

}  // namespace accy::detail
