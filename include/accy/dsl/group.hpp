// Kernels that are written per thread: the group, its shared arrays, and a thread's variables.
#pragma once

#include <cstdint>
#include <type_traits>

#include <accy/dsl/elementwise.hpp>
#include <accy/dsl/parameters.hpp>
#include <accy/dsl/views.hpp>
#include <accy/ir/threads.hpp>
#include <accy/runtime/axes.hpp>

namespace accy {

/// An array in workgroup memory, with one extent for each axis. Each group has its own, which starts undefined.
template <class T, std::int64_t... Extents>
class Shared : public detail::exposed::Indexed<T, sizeof...(Extents)> {
 public:
  using shared_kind = detail::BufferKind<T, dims<(Extents > 0 ? Extents : dyn - 1)...>, detail::ir::BufferRole::in_out>;

  using detail::exposed::Indexed<T, sizeof...(Extents)>::Indexed;
  constexpr Shared(const Shared&) = default;
  Shared& operator=(const Shared&) = delete;  // accy: write a Shared array one element at a time, with .at(i) = value
};

/// A variable that each thread has for itself, and that branches and loops may assign. A copy is another variable.
template <class T>
class Var : public detail::exposed::Place<T, 0> {
  using Place = detail::exposed::Place<T, 0>;

 public:
  constexpr explicit Var(const Expr<T, 0>& initial)
      : Place({initial.handle.builder, initial.handle.builder->step({detail::ir::StatementKind::variable},
                                                                    {initial.handle.node}, Var::dtype)}) {}
  constexpr Var(const Var& other) : Var(other.value()) {}

  /// Not `const`, so that a lambda cannot write a copy that it has captured by mistake.
  template <class X>
  constexpr auto assign(const X& value) {
    Place::assign(value);
  }
  constexpr Var& operator=(const Var& value) { return operator= <Var>(value); }
  template <class X>
  constexpr auto& operator=(const X& value) {
    assign(value);
    return *this;
  }
};

/// The first parameter of a kernel that is written per thread. Each dimension is 0, 1 or 2.
template <std::uint32_t X, std::uint32_t Y = 1, std::uint32_t Z = 1>
class Group {
  using Builder = detail::Builder;
  using Kind = detail::ir::StatementKind;
  using Mistake = detail::Mistake;
  using NodeId = detail::NodeId;
  using Op = detail::Op;
  using ThreadValue = detail::ir::ThreadValue;

 public:
  static constexpr detail::ir::GroupSize group_kind{X, Y, Z};

  /// The numbers of groups are consecutive nodes, from this one.
  constexpr explicit Group(detail::Handle counts) : builder_(*counts.builder), counts_(counts.node) {}

  [[nodiscard]] static constexpr std::int64_t local_size(int dimension = 0) {
    return dimension == 0 ? X : dimension == 1 ? Y : Z;
  }
  [[nodiscard]] constexpr Index group_count(int dimension = 0) const { return index(counts_ + checked(dimension)); }
  [[nodiscard]] constexpr Index global_size(int dimension = 0) const {
    return group_count(dimension) * local_size(dimension);
  }

  [[nodiscard]] constexpr Index local_id(int dimension = 0) const {
    const Index id = own(ThreadValue::local_x, checked(dimension));
    return local_size(dimension) == 1 ? index(detail::index_node(builder_, 0)) : id;
  }
  [[nodiscard]] constexpr Index group_id(int dimension = 0) const {
    return own(ThreadValue::group_x, checked(dimension));
  }
  [[nodiscard]] constexpr Index global_id(int dimension = 0) const {
    return group_id(dimension) * local_size(dimension) + local_id(dimension);
  }

  /// Waits for every thread of the group, whose writes this one then sees.
  constexpr void barrier() const { builder_.step({Kind::barrier}); }

  /// A number keeps its C++ type.
  template <class Initial>
    requires detail::IsTraced<Initial> || detail::Number<Initial>
  [[nodiscard]] constexpr auto var(const Initial& initial) const {
    return Var<typename detail::CommonElement<Initial>::type>(single(initial));
  }

  template <class Condition, class Then>
  constexpr auto if_(const Condition& condition, const Then& then) const {
    builder_.step({Kind::if_begin}, {truth(condition)});
    run(then);
    builder_.step({Kind::end});
  }
  template <class Condition, class Then, class Otherwise>
  constexpr auto if_(const Condition& condition, const Then& then, const Otherwise& otherwise) const {
    builder_.step({Kind::if_begin}, {truth(condition)});
    run(then);
    builder_.step({Kind::if_else});
    run(otherwise);
    builder_.step({Kind::end});
  }

  /// Calls `body` with the `Index` `begin`, `begin + step` and so on, below `end`; never if the step is not positive.
  template <class Begin, class End, class Step, class Body>
  constexpr auto for_(const Begin& begin, const End& end, const Step& step, const Body& body) const {
    using detail::bound_node;
    run(body, index(builder_.step({Kind::for_begin},
                                  {bound_node(builder_, begin), bound_node(builder_, end), bound_node(builder_, step)},
                                  DType::i64)));
    builder_.step({Kind::end});
  }
  template <class Begin, class End, class Body>
  constexpr auto for_(const Begin& begin, const End& end, const Body& body) const {
    for_(begin, end, 1, body);
  }

  /// Calls `body()` for as long as `condition()` holds.
  template <class Condition, class Body>
  constexpr auto while_(const Condition& condition, const Body& body) const {
    if constexpr (std::is_invocable_v<const Condition&> && !detail::IsTraced<Condition>) {
      builder_.step({Kind::while_begin});
      builder_.step({Kind::while_test}, {truth(condition())});
      run(body);
      builder_.step({Kind::end});
    } else {
      builder_.refuse<Mistake::block_function, Condition>();
    }
  }

  /// A power of two up to 32, which depends on the device.
  [[nodiscard]] constexpr Index subgroup_size() const { return own(ThreadValue::subgroup_size); }
  [[nodiscard]] constexpr Index subgroup_count() const { return std::int64_t{X} * Y * Z / subgroup_size(); }
  [[nodiscard]] constexpr Index subgroup_id() const { return own(ThreadValue::subgroup); }
  /// This thread's place in its subgroup.
  [[nodiscard]] constexpr Index lane_id() const { return own(ThreadValue::lane); }

  /// The value in that lane of the subgroup. Lanes are counted modulo its size.
  template <detail::IsTraced Value, class Lane>
  [[nodiscard]] constexpr auto shuffle(const Value& value, const Lane& lane) const {
    return detail::wrap<typename Value::value_type, 0>(
        builder_, builder_.step({Kind::shuffle}, {single(value).handle.node, offset(lane).handle.node}, Value::dtype));
  }
  template <detail::IsTraced Value, class Mask>
  [[nodiscard]] constexpr auto shuffle_xor(const Value& value, const Mask& mask) const {
    return shuffle(value, lane_id() ^ offset(mask));
  }
  /// The value that many lanes above, or this thread's own if there is no such lane.
  template <detail::IsTraced Value, class Distance>
  [[nodiscard]] constexpr auto shuffle_down(const Value& value, const Distance& distance) const {
    const Index lane = lane_id() + offset(distance);
    return shuffle(value, where(lane >= 0 && lane < subgroup_size(), lane, lane_id()));
  }
  /// The same from below.
  template <detail::IsTraced Value, class Distance>
  [[nodiscard]] constexpr auto shuffle_up(const Value& value, const Distance& distance) const {
    return shuffle_down(value, -offset(distance));
  }

  /// One bit for each lane, set where the condition holds.
  template <class Condition>
  [[nodiscard]] constexpr auto ballot(const Condition& condition) const {
    return detail::wrap<std::uint32_t, 0>(builder_, builder_.step({Kind::ballot}, {truth(condition)}, DType::u32));
  }
  template <detail::IsTraced Condition>
  [[nodiscard]] constexpr auto subgroup_any(const Condition& condition) const {
    return ballot(condition) != 0;
  }
  template <detail::IsTraced Condition>
  [[nodiscard]] constexpr auto subgroup_all(const Condition& condition) const {
    return ballot(!detail::wrap<bool, detail::rank_of<Condition>>(builder_, truth(condition))) == 0;
  }

  /// Every thread of the subgroup gets the same result.
  template <detail::IsTraced Value>
  [[nodiscard]] constexpr auto subgroup_sum(const Value& value) const {
    return combine(Op::add, value);
  }
  template <detail::IsTraced Value>
  [[nodiscard]] constexpr auto subgroup_prod(const Value& value) const {
    return combine(Op::multiply, value);
  }
  template <detail::IsTraced Value>
  [[nodiscard]] constexpr auto subgroup_max(const Value& value) const {
    return combine(Op::maximum, value);
  }
  template <detail::IsTraced Value>
  [[nodiscard]] constexpr auto subgroup_min(const Value& value) const {
    return combine(Op::minimum, value);
  }

 private:
  [[nodiscard]] constexpr Index index(NodeId node) const { return Index(detail::Handle{&builder_, node}); }

  [[nodiscard]] constexpr Index own(ThreadValue first, std::uint32_t dimension = 0) const {
    return index(builder_.add(Op::thread, DType::i64, 0, static_cast<std::uint32_t>(first) + dimension));
  }

  [[nodiscard]] constexpr std::uint32_t checked(int dimension) const {
    if (dimension >= 0 && dimension < 3) return dimension;
    builder_.note(Mistake::bad_dimension);
    return 0;
  }

  template <class Number>
  [[nodiscard]] constexpr auto offset(const Number& number) const {
    return index(detail::bound_node(builder_, number));
  }

  /// An array passes for now, and is refused when tracing ends.
  template <class Value>
  [[nodiscard]] constexpr auto single(const Value& value) const {
    using T = typename detail::CommonElement<Value>::type;
    return detail::wrap<T, 0>(builder_, detail::node_of(builder_, detail::dtype_of<T>, value));
  }

  template <class Condition>
  [[nodiscard]] constexpr auto truth(const Condition& condition) const {
    if constexpr (std::is_same_v<Condition, bool> ||
                  (detail::IsTraced<Condition> && detail::misfit<DType::boolean, Condition> == Mistake::none)) {
      return detail::node_of(builder_, DType::boolean, condition);
    } else {
      builder_.refuse<Mistake::block_condition, Condition>();
      return detail::node_of(builder_, DType::boolean, false);
    }
  }

  template <class Body, class... Counter>
  constexpr auto run(const Body& body, const Counter&... counter) const {
    if constexpr (!std::is_invocable_v<const Body&, Counter...>) {
      builder_.refuse<Mistake::block_function, Body>();
    } else if constexpr (!std::is_void_v<std::invoke_result_t<const Body&, Counter...>>) {
      builder_.refuse<Mistake::block_function, Body>();
    } else {
      body(counter...);
    }
  }

  template <class Value>
  [[nodiscard]] constexpr auto combine(Op op, const Value& value) const {
    using T = typename Value::value_type;
    if constexpr (std::is_same_v<T, bool>) {
      return detail::refused<Mistake::needs_number, T, 0>(builder_);
    } else {
      using Wide = std::conditional_t<detail::is_half(Value::dtype), float, T>;
      const NodeId wide = cast<Wide>(single(value)).handle.node;
      return cast<T>(detail::wrap<Wide, 0>(
          builder_, builder_.step({.kind = Kind::combine, .op = op}, {wide}, detail::dtype_of<Wide>)));
    }
  }

  Builder& builder_;
  NodeId counts_;
};

}  // namespace accy
