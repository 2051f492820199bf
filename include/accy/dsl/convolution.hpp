// `conv2d`, as the product of the filters with windows of the images, which are read in place.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include <accy/dsl/einsum.hpp>
#include <accy/dsl/indexing.hpp>

namespace accy {
namespace detail {

/// One integer for both axes of an image, or one for each.
struct HeightAndWidth {
  template <class X>
    requires(IsTraced<X> || Number<X>)
  constexpr HeightAndWidth(const X& both) : height(both), width(both) {}
  constexpr HeightAndWidth(Bound height, Bound width) : height(height), width(width) {}

  Bound height;
  Bound width;
};

struct Conv2d {
  /// The numbers are in the order of `ir::ConvolutionNumber`.
  template <class T, int Rank, class U, int OtherRank, class... X>
  static constexpr auto trace(const Expr<T, Rank>& images, const Expr<U, OtherRank>& filters, const X&... given) {
    constexpr Mistake mistake =
        first_mistake(Rank != 4 || OtherRank != 4 ? Mistake::conv2d_rank : Mistake::none, product_mistake<void, T, U>);
    Builder& builder = *images.handle.builder;
    if constexpr (mistake != Mistake::none) {
      return refused<mistake, T, 4>(builder);
    } else {
      const NodeId numbers[] = {bound_node(builder, given)...};
      const NodeId checked = builder.compute(Op::convolvable, images.dtype, 4, 0, images.handle.node,
                                             builder.list(numbers, sizeof...(X)), filters.handle.node);
      return convolve(wrap<T, 4>(builder, checked), filters, numbers);
    }
  }

  template <class T>
  static constexpr Expr<T, 4> convolve(const Expr<T, 4>& images, const Expr<T, 4>& filters, const NodeId* numbers) {
    Builder& builder = *images.handle.builder;
    const auto index = [&](NodeId node) { return wrap<std::int64_t, 0>(builder, node); };
    const auto number = [&](int at) { return index(numbers[at]); };
    const auto extent = [&](int side) {
      const Index reach = number(ir::dilations_at + side) * (filters.shape(2 + side) - 1);
      return (images.shape(2 + side) + 2 * number(ir::paddings_at + side) - reach - 1) / number(ir::strides_at + side) +
             1;
    };
    const auto [outputs, channels, rows, columns] = filters.shape();
    const Index groups = number(ir::groups_at);
    const std::array shape{images.shape(0), groups, channels, rows, columns, extent(0), extent(1)};
    const auto windows = tabulated<7>(builder, shape_from(builder, shape), [&](const PerAxis& position) {
      const auto at = [&](int axis) { return index(position.nodes[axis]); };
      const auto source = [&](int side) {
        return at(5 + side) * number(ir::strides_at + side) + at(3 + side) * number(ir::dilations_at + side) -
               number(ir::paddings_at + side);
      };
      return images(at(0), at(1) * shape[2] + at(2), source(0), source(1));
    });
    const auto grouped = reshape(filters, {groups, outputs / groups, channels, rows, columns});
    return reshape(einsum<"ngcrshw,gocrs->ngohw">(windows, grouped), {shape[0], outputs, shape[5], shape[6]});
  }
};

}  // namespace detail

/// Each of the first three is one integer, or `{height, width}`. In a kernel they may be `Scalar` parameters.
struct Conv2dOptions {
  detail::HeightAndWidth stride = 1;
  detail::HeightAndWidth padding = 0;  ///< Zeros on either side.
  detail::HeightAndWidth dilation = 1;
  detail::Bound groups = 1;  ///< Channels and outputs are divided into this many runs, and only like runs meet.
};

/// Correlates images [batch, channel, height, width] with filters [output, channel / groups, height, width].
template <detail::Operand X, detail::Operand W>
constexpr auto conv2d(const X& images, const W& filters, const Conv2dOptions& options = {}) {
  const auto with = [&](const auto&... numbers) {
    if constexpr (detail::IsTraced<X>) {
      return detail::perform<detail::Conv2d>(images, filters, numbers...);
    } else {
      return detail::perform<detail::Conv2d>(images, filters, numbers.constant()...);
    }
  };
  return with(options.stride.height, options.stride.width, options.padding.height, options.padding.width,
              options.dilation.height, options.dilation.width, options.groups);
}

}  // namespace accy
