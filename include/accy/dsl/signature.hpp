// What a lambda's type says about a kernel: its parameters, its results, and whether it is a kernel at all.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/type.hpp>
#include <boost/hana/unpack.hpp>

#include <accy/dsl/parameters.hpp>
#include <accy/dsl/primitive.hpp>

namespace accy::detail {

template <class P>
concept BufferParameter = requires { typename P::buffer_kind; };

template <class P>
concept ScalarParameter = requires { typename P::scalar_type; };

template <class P>
concept GroupParameter = requires { P::group_kind; };

template <class P>
concept SharedParameter = requires { typename P::shared_kind; };

/// How many host numbers a parameter stands for. 0 for a `Scalar` of a type that cannot be one.
template <class P>
constexpr std::size_t count_scalars() {
  if constexpr (!ScalarParameter<P>) {
    return GroupParameter<P> ? ir::group_dimensions : 0;
  } else if constexpr (hana::Struct<typename P::scalar_type>::value) {
    std::size_t count = 0;
    bool all_elements = true;
    for_each_member(typename P::scalar_type{}, [&]<class Member>(std::string_view /*name*/, const Member& /*member*/) {
      ++count;
      all_elements = all_elements && is_element<Member>;
    });
    return all_elements ? count : 0;
  } else {
    return is_element<typename P::scalar_type> ? 1 : 0;
  }
}

template <class Declared>
constexpr Mistake parameter_mistake() {
  using P = std::remove_cvref_t<Declared>;
  if constexpr (std::is_same_v<Declared, P&> ||
                !(BufferParameter<P> || ScalarParameter<P> || GroupParameter<P> || SharedParameter<P>)) {
    return Mistake::bad_parameter;
  } else if constexpr (GroupParameter<P>) {
    constexpr ir::GroupSize size = P::group_kind;
    return size.x == 0 || size.y == 0 || size.z == 0 || (size.x | size.y | size.z) >> 20U != 0 ? Mistake::bad_group
                                                                                               : Mistake::none;
  } else if constexpr (SharedParameter<P>) {
    return P::shared_kind::mistake;
  } else if constexpr (BufferParameter<P>) {
    return P::buffer_kind::mistake;
  } else {
    return count_scalars<P>() == 0 ? Mistake::bad_scalar : Mistake::none;
  }
}

/// What a body returns: nothing, a traced value, or a tuple of them.
template <class Returned>
struct Results {
  static constexpr bool valid = std::is_void_v<Returned> || IsTraced<Returned>;
  static constexpr std::size_t count = std::is_void_v<Returned> ? 0 : 1;
};
template <class... Value>
struct Results<std::tuple<Value...>> {
  static constexpr bool valid = (IsTraced<Value> && ...);
  static constexpr std::size_t count = sizeof...(Value);
};

template <class Returned, class... P>
constexpr Mistake group_mistake() {
  constexpr bool is_group[] = {GroupParameter<P>..., false};
  const bool fits = is_group[0] ? (int{GroupParameter<P>} + ... + 0) == 1 && std::is_void_v<Returned>
                                : !((GroupParameter<P> || SharedParameter<P>) || ...);
  return fits ? Mistake::none : Mistake::bad_group;
}

/// The parameters that take an argument. Adding a parameter to it leaves a `Shared` one out.
template <class... P>
struct Passed {
  template <class Next>
  constexpr auto operator+(hana::basic_type<Next> /*next*/) const {
    return std::conditional_t<SharedParameter<Next>, Passed, Passed<P..., Next>>{};
  }
};

template <class Method>
struct MethodSignature {
  static constexpr Mistake mistake = Mistake::bad_function;
};

template <class Result, class Closure, bool NoExcept, class... Declared>
struct MethodSignature<Result (Closure::*)(Declared...) const noexcept(NoExcept)> {
  using Returned = std::remove_cv_t<Result>;

  static constexpr hana::basic_tuple<hana::basic_type<std::remove_cvref_t<Declared>>...> parameters{};
  static constexpr auto passed = (Passed<>{} + ... + hana::basic_type<std::remove_cvref_t<Declared>>{});
  static constexpr bool has_group = (GroupParameter<std::remove_cvref_t<Declared>> || ...);
  static constexpr std::size_t parameter_count = sizeof...(Declared);
  static constexpr std::size_t buffer_count = (std::size_t{BufferParameter<std::remove_cvref_t<Declared>>} + ... + 0);
  static constexpr std::size_t scalar_count = (count_scalars<std::remove_cvref_t<Declared>>() + ... + 0);
  static constexpr Mistake mistake =
      first_mistake(parameter_mistake<Declared>()..., Results<Returned>::valid ? Mistake::none : Mistake::bad_result,
                    group_mistake<Returned, std::remove_cvref_t<Declared>...>());
};

template <class Body>
struct SignatureOf : MethodSignature<void> {};
template <class Body>
  requires requires { &Body::operator(); }
struct SignatureOf<Body> : MethodSignature<decltype(&Body::operator())> {};

}  // namespace accy::detail
