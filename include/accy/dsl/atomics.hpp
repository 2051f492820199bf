// Atomic operations on an element of a buffer or of a shared array. Each gives the value that was there before. They
// are relaxed: they order nothing else.
#pragma once

#include <accy/dsl/parameters.hpp>
#include <accy/dsl/primitive.hpp>

namespace accy {
namespace detail {

template <Takes Domain, class T, class... X>
constexpr auto atomically(ir::Statement statement, const ElementRef<T>& element, const X&... values) {
  constexpr DType type = dtype_of<T>;
  constexpr Mistake mistake = first_mistake(sizeof(T) < 4 ? Mistake::atomic_type : refusal(Domain, type),
                                            misfit<type, X> != Mistake::none ? Mistake::store_type : Mistake::none...);
  Builder& builder = *element.handle.builder;
  if constexpr (mistake != Mistake::none) {
    return refused<mistake, T, 0>(builder);
  } else {
    return wrap<T, 0>(builder, builder.access(statement, element.handle.node, {node_of(builder, type, values)...}));
  }
}

}  // namespace detail

#define ACCY_ATOMIC(name, which, takes)                                                        \
  template <class T, class X>                                                                  \
    requires detail::IsTraced<X> || detail::Number<X>                                          \
  constexpr auto name(const ElementRef<T>& element, const X& value) {                          \
    return detail::atomically<detail::Takes::takes>(                                           \
        {.kind = detail::ir::StatementKind::atomic, .op = detail::Op::which}, element, value); \
  }
ACCY_ATOMIC(atomic_add, add, numbers)
ACCY_ATOMIC(atomic_min, minimum, numbers)
ACCY_ATOMIC(atomic_max, maximum, numbers)
ACCY_ATOMIC(atomic_and, bit_and, integers)
ACCY_ATOMIC(atomic_or, bit_or, integers)
ACCY_ATOMIC(atomic_xor, bit_xor, integers)
ACCY_ATOMIC(atomic_exchange, literal, numbers)
#undef ACCY_ATOMIC

/// Writes `desired` if the element has the bits of `expected`.
template <class T, class Expected, class Desired>
  requires detail::Operands<ElementRef<T>, Expected, Desired>
constexpr auto atomic_compare_exchange(const ElementRef<T>& element, const Expected& expected, const Desired& desired) {
  return detail::atomically<detail::Takes::numbers>({detail::ir::StatementKind::compare_exchange}, element, expected,
                                                    desired);
}

}  // namespace accy
