// Turns the arguments of a call into the plain records that the library takes, on the stack, and results into tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <tuple>
#include <type_traits>
#include <utility>

#include <accy/dsl/signature.hpp>
#include <accy/export.hpp>
#include <accy/runtime/call.hpp>
#include <accy/runtime/tensor.hpp>

namespace accy {

/// How many groups a launch runs along each dimension.
struct Groups {
  std::int64_t x = 1;
  std::int64_t y = 1;
  std::int64_t z = 1;
};

[[nodiscard]] constexpr Groups groups(Extent x, Extent y = 1, Extent z = 1) { return {x.value, y.value, z.value}; }

}  // namespace accy

namespace accy::detail {

/// Throws `invalid_argument` for a host number that does not fit the type of that scalar.
[[noreturn]] ACCY_EXPORT void refuse_number(const ir::ProgramView& program, std::size_t scalar, DType given, Bits bits);

/// Eigen's matrices and strided vectors have `data` and `size` too, which do not say where their elements are.
template <class X>
concept StridedByEigen = X::IsVectorAtCompileTime == 0 || X::InnerStrideAtCompileTime != 1;

template <class X>
concept HostRange = !StridedByEigen<X> && requires(X& range) {
  requires std::is_pointer_v<decltype(std::data(range))>;
  std::size(range);
};

template <class P, class Element, int Rank>
constexpr Mistake buffer_argument_mistake() {
  using T = std::remove_const_t<Element>;
  if (!is_element<T> || dtype_of<T> != P::dtype) return Mistake::argument_type;
  if (Rank != P::rank) return Mistake::argument_rank;
  return IsPlace<P> && std::is_const_v<Element> ? Mistake::argument_read_only : Mistake::none;
}

/// `Given` keeps its `const`, which for a host range may make the elements const.
template <class P, class Given>
constexpr Mistake argument_mistake() {
  using X = std::remove_cv_t<Given>;
  if constexpr (IsLazy<X>) {
    return Mistake::lazy_value;
  } else if constexpr (GroupParameter<P>) {
    return std::is_same_v<X, Groups> ? Mistake::none : Mistake::needs_launch;
  } else if constexpr (ScalarParameter<P> && IsTraced<P>) {
    return Number<X> && misfit<P::dtype, X> == Mistake::none ? Mistake::none : Mistake::argument_scalar;
  } else if constexpr (ScalarParameter<P>) {
    return std::is_same_v<X, typename P::scalar_type> ? Mistake::none : Mistake::argument_scalar;
  } else if constexpr (is_tensor<X>) {
    return buffer_argument_mistake<P, std::remove_pointer_t<decltype(std::declval<X>().data())>, X::rank>();
  } else if constexpr (HostRange<Given>) {
    return buffer_argument_mistake<P, std::remove_pointer_t<decltype(std::data(std::declval<Given&>()))>, 1>();
  } else {
    return Mistake::argument_kind;
  }
}

/// Refers to the tensors that it is given. The counts are constants once calls are inlined.
template <std::size_t Buffers, std::size_t Scalars, class Returned>
class Arguments {
 public:
  template <class X>
  void add_buffer(X& x) {
    if constexpr (is_tensor<std::remove_cv_t<X>>) {
      buffers_[buffer_count_] = TensorAccess::buffer(x);
    } else {
      static constexpr std::int64_t unit_stride = 1;
      lengths_[buffer_count_] = static_cast<std::int64_t>(std::size(x));
      buffers_[buffer_count_] = {reinterpret_cast<std::uintptr_t>(std::data(x)), &lengths_[buffer_count_],
                                 &unit_stride};
    }
    ++buffer_count_;
  }

  template <class N, class Source>
  void add_number(N number, DType type, const Source& source) {
    using Given = std::conditional_t<is_element<N>, N, double>;
    const Converted converted = convert_number(number, type);
    if (!converted.fits) refuse_number(source.program(), scalar_count_, dtype_of<Given>, to_bits(Given(number)));
    scalars_[scalar_count_++] = converted.bits;
  }

  template <class P, class X, class Source>
  void add(X& x, const Source& source) {
    if constexpr (BufferParameter<P>) {
      add_buffer(x);
    } else if constexpr (GroupParameter<P>) {
      for (const std::int64_t count : {x.x, x.y, x.z}) scalars_[scalar_count_++] = to_bits(count);
    } else if constexpr (IsTraced<P>) {
      add_number(x, P::dtype, source);
    } else {
      for_each_member(x,
                      [this](std::string_view /*name*/, auto member) { scalars_[scalar_count_++] = to_bits(member); });
    }
  }

  [[nodiscard]] std::size_t scalar_count() const { return scalar_count_; }

  Call call(KernelState& kernel, const CheckedOptions* options, QueueState* queue) {
    return {&kernel, options, queue, {buffers_, Buffers}, {scalars_, Scalars}, {results_, Results<Returned>::count}};
  }

  /// Once, after a launch.
  auto take_results() { return adopt(std::type_identity<Returned>{}); }

 private:
  void adopt(std::type_identity<void> /*nothing*/) {}

  template <IsTraced Value>
  auto adopt(std::type_identity<Value> /*value*/, std::size_t position = 0) {
    return TensorAccess::adopt<typename Value::value_type, Value::rank>(results_[position]);
  }

  template <class... Value>
  auto adopt(std::type_identity<std::tuple<Value...>> /*values*/) {
    return [this]<std::size_t... Position>(std::index_sequence<Position...>) {
      return std::tuple{this->adopt(std::type_identity<Value>{}, Position)...};
    }(std::index_sequence_for<Value...>{});
  }

  static constexpr std::size_t room_for(std::size_t count) { return count == 0 ? 1 : count; }

  BufferRef buffers_[room_for(Buffers)];
  std::int64_t lengths_[room_for(Buffers)];
  Bits scalars_[room_for(Scalars)];
  ResultRef results_[room_for(Results<Returned>::count)];
  std::size_t buffer_count_ = 0;
  std::size_t scalar_count_ = 0;
};

}  // namespace accy::detail
