// A traced program as plain data: parameters, a graph of pure nodes, and the statements that store their values.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include <accy/ir/dtype.hpp>
#include <accy/ir/op.hpp>

namespace accy {

/// An extent known only at run time.
inline constexpr std::int64_t dyn = -1;

namespace detail::ir {

using NodeId = std::uint32_t;
inline constexpr NodeId no_node = ~NodeId{0};

/// One array value. In a program its operands are earlier nodes; in an e-graph they are classes.
struct Node {
  Op op = Op::literal;
  DType dtype = DType::f32;
  std::uint8_t rank = 0;
  Math math = Math::exact;
  /// Set in library functions, whose accuracy depends on their grouping: no rule reassociates such a node.
  bool keep_order = false;
  NodeId operands[3] = {no_node, no_node, no_node};
  std::uint64_t payload = 0;

  friend constexpr bool operator==(const Node&, const Node&) = default;
};

/// Whether a reduction may meet an empty axis. The `max` in a library function then gives `-inf`; a user's is an error.
constexpr bool takes_empty_axis(const Node& node) {
  return node.op == Op::sum || node.op == Op::prod || node.op == Op::any || node.op == Op::all ||
         (node.op == Op::max && node.keep_order);
}

/// A `read` is a buffer as it is once the first `token` statements have run. An `In` is always read with token 0.
constexpr std::uint64_t read_payload(std::uint32_t buffer, std::uint32_t token) {
  return buffer | std::uint64_t{token} << 32U;
}
constexpr std::uint32_t read_buffer(const Node& node) { return static_cast<std::uint32_t>(node.payload); }
constexpr std::uint32_t read_token(const Node& node) { return static_cast<std::uint32_t>(node.payload >> 32U); }

enum class BufferRole : std::uint8_t { in, out, in_out, result };

/// Buffers come in declared order, then the results, which take the shape of the one value stored in them.
struct BufferParameter {
  std::string_view name;
  BufferRole role = BufferRole::in;
  DType dtype = DType::f32;
  std::uint8_t rank = 0;
  std::int64_t extents[max_rank] = {dyn, dyn, dyn, dyn, dyn, dyn, dyn, dyn};
};

/// A host number. A struct parameter gives one for each member.
struct ScalarParameter {
  std::string_view name;
  DType dtype = DType::f32;
};

/// Workgroup memory. Its extents are all fixed.
struct SharedParameter {
  BufferParameter array;
  std::uint32_t buffers_before = 0;  ///< In declared order.
};

/// The threads of a group along each dimension; all 0 in an array kernel.
struct GroupSize {
  [[nodiscard]] constexpr std::uint32_t operator[](std::uint32_t dimension) const {
    return dimension == 0 ? x : dimension == 1 ? y : z;
  }
  [[nodiscard]] constexpr std::int64_t threads() const { return std::int64_t{x} * y * z; }

  std::uint32_t x = 0;
  std::uint32_t y = 0;
  std::uint32_t z = 0;
};

enum class StatementKind : std::uint8_t {
  /// Writes `value`, which must broadcast to the shape of `target`.
  store,
  /// Makes the same check of shapes and writes nothing: what is left of a store that a later one replaces.
  check,

  // The rest make up programs that are written per thread: see threads.hpp. Indices are i64, one for each axis. Where
  // one is out of range, nothing is touched and the outcome is 0.
  load,              ///< (indices)
  write,             ///< (indices, value)
  atomic,            ///< (indices, value): applies `op`, where `literal` exchanges, and gives the old value.
  compare_exchange,  ///< (indices, expected, desired): compares bits, and gives the old value.
  variable,          ///< (initial value)
  get,               ///< (); `buffer` is the position of the `variable` statement.
  set,               ///< (value); `buffer` as for `get`.
  barrier,
  shuffle,      ///< (value, i64 lane, taken modulo the subgroup's size)
  ballot,       ///< (boolean): a u32.
  combine,      ///< (value): `op` over the subgroup.
  if_begin,     ///< (boolean)
  for_begin,    ///< (begin, end, step), as i64. Its outcome is the counter, within its block.
  while_begin,  ///< Exactly one `while_test` stands directly in its block.
  if_else,
  while_test,  ///< (boolean): leaves the loop when false.
  end,
};

struct Statement {
  StatementKind kind = StatementKind::store;
  std::uint32_t buffer = 0;
  /// A chain of views that ends in a `read` of `buffer`, or `no_node` for all of the buffer.
  NodeId target = no_node;
  NodeId value = no_node;
  Op op = Op::literal;
  bool is_shared = false;  ///< `buffer` counts among the shared arrays.
};

/// Nodes are ordered so that operands come first.
struct ProgramView {
  std::string_view name;
  Math math = Math::exact;
  std::span<const BufferParameter> buffers;
  std::span<const ScalarParameter> scalars;
  std::span<const Node> nodes;
  std::span<const Statement> statements;
  GroupSize group{};
  std::span<const SharedParameter> shared{};

  [[nodiscard]] constexpr bool is_per_thread() const { return group.x != 0; }
};

}  // namespace detail::ir
}  // namespace accy
