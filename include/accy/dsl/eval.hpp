// Evaluates inline expressions. The type of an expression is a kernel whose parameters are its tensors and numbers,
// from left to right.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include <accy/dsl/arguments.hpp>
#include <accy/dsl/constant_program.hpp>
#include <accy/dsl/names.hpp>
#include <accy/dsl/operation.hpp>
#include <accy/dsl/tracing.hpp>

namespace accy {
namespace detail {

/// Traces an inline expression of type `X`, which here is a number.
template <class X>
struct Replay {
  static constexpr std::size_t buffers = 0;
  static constexpr std::size_t scalars = 1;

  static constexpr HostNumber<X> trace(Builder& builder) {
    return {{&builder, builder.declare(ir::ScalarParameter{})}};
  }
};

template <class T, int Rank>
struct Replay<Tensor<T, Rank>> {
  using Value = Expr<std::remove_const_t<T>, Rank>;
  static constexpr std::size_t buffers = 1;
  static constexpr std::size_t scalars = 0;

  static constexpr Value trace(Builder& builder) {
    const ir::BufferParameter buffer{argument_names[builder.buffers.size], ir::BufferRole::in, Value::dtype, Rank};
    return Value(Handle{&builder, builder.declare(buffer)});
  }
};

template <class Tag, class... X>
struct Replay<exposed::Lazy<Tag, X...>> {
  using Operation = typename Tag::Operation;
  static constexpr std::size_t buffers = (Replay<X>::buffers + ...);
  static constexpr std::size_t scalars = (Replay<X>::scalars + ...);

  static constexpr auto trace(Builder& builder) { return trace(builder, std::index_sequence_for<X...>{}); }

  template <std::size_t... Position>
  static constexpr auto trace(Builder& builder, std::index_sequence<Position...> positions) {
    // Only the members of an aggregate are sure to be made in order.
    const Slots<decltype(positions), decltype(Replay<X>::trace(builder))...> values{{Replay<X>::trace(builder)}...};
    return Operation::trace(static_cast<const Slot<Position, decltype(Replay<X>::trace(builder))>&>(values).operand...);
  }
};

template <Math Tier, class X>
struct EvalRecipe {
  static constexpr Math math = Tier;

  static constexpr void record(Builder& builder) {
    builder.name = "eval";
    give_results(builder, Replay<X>::trace(builder));
  }
};

/// The target comes after the expression's tensors.
template <Math Tier, class T, int Rank, class X>
struct AssignRecipe {
  static constexpr Math math = Tier;

  static constexpr void record(Builder& builder) {
    builder.name = "assign";
    const auto value = Replay<X>::trace(builder);
    const ir::BufferParameter target{"target", ir::BufferRole::out, dtype_of<T>, Rank};
    exposed::Place<T, Rank>(Handle{&builder, builder.declare(target)}).assign(value);
  }
};

template <class Recipe, class Collected, class X>
void add_leaves(Collected& arguments, const X& x) {
  if constexpr (IsLazy<X>) {
    x.operands.for_each([&](const auto& operand) { add_leaves<Recipe>(arguments, operand); });
  } else if constexpr (is_tensor<X>) {
    arguments.add_buffer(x);
  } else {
    arguments.add_number(x, program_of<Recipe>.scalars.items[arguments.scalar_count()].dtype,
                         ConstantProgram<Recipe>{});
  }
}

template <class Recipe, class Returned, class... X>
auto launch_inline(const CheckedOptions* options, const X&... x) {
  ConstantProgram<Recipe>::vet();
  Arguments<(Replay<X>::buffers + ...), (Replay<X>::scalars + ...), Returned> arguments;
  (add_leaves<Recipe>(arguments, x), ...);
  launch(arguments.call(ConstantProgram<Recipe>::state(), options, nullptr));
  return arguments.take_results();
}

template <Math Tier, class X>
auto evaluate(const X& x, const CheckedOptions* options) {
  if constexpr (Deferred<X>) {
    return launch_inline<EvalRecipe<Tier, X>, decltype(Replay<X>::trace(std::declval<Builder&>()))>(options, x);
  } else {
    refuse<Mistake::bad_inline, X>();
    return x;
  }
}

template <class X>
struct InferredShape {
  static auto of(const X& x) {
    using Recipe = EvalRecipe<Math::exact, X>;
    using Value = decltype(Replay<X>::trace(std::declval<Builder&>()));
    static_assert(IsTraced<Value>, "accy: this expression gives a tuple; eval it, and ask a member for its shape");
    ConstantProgram<Recipe>::vet();
    Arguments<Replay<X>::buffers, Replay<X>::scalars, Value> arguments;
    add_leaves<Recipe>(arguments, x);
    const Call call = arguments.call(ConstantProgram<Recipe>::state(), nullptr, nullptr);
    infer_result_shapes(call);
    return shape_in<Value::rank>(call.results[0]);
  }
};

template <Math Tier, class Value>
struct Assign {
  template <class T, int Rank>
  static auto run(const Tensor<T, Rank>& target, const Value& value, const CheckedOptions* options = nullptr) {
    constexpr Mistake mistake = std::is_const_v<T>                 ? Mistake::argument_read_only
                                : Deferred<Value> || Number<Value> ? Mistake::none
                                                                   : Mistake::bad_inline;
    if constexpr (mistake != Mistake::none) {
      refuse<mistake, Value>();
    } else {
      launch_inline<AssignRecipe<Tier, T, Rank, Value>, void>(options, value, target);
    }
  }

  template <class T, int Rank>
  static auto run(const Tensor<T, Rank>& target, const Value& value, const Options& options) {
    run(target, value, check_options(options));
  }
};

}  // namespace detail

/// Computes an expression of tensors as one fused kernel, into new memory on their device.
template <Math Tier = Math::exact, class X>
[[nodiscard]] auto eval(const X& expression) {
  return detail::evaluate<Tier>(expression, nullptr);
}

template <Math Tier = Math::exact, class X>
[[nodiscard]] auto eval(const X& expression, const Options& options) {
  return detail::evaluate<Tier>(expression, detail::check_options(options));
}

}  // namespace accy
