// accy's side of the benchmarks, on the device that the one argument names. No kernel has a schedule or fixed extents.
//
// Those with products or functions use `Math::fast`, since every peer contracts and approximates them.
#include <iostream>
#include <numbers>
#include <string_view>
#include <tuple>

#include <accy/accy.hpp>

#include "accy_machine.hpp"

namespace {

using namespace accy;

constexpr auto saxpy =
    kernel<"saxpy(a, x, y)", Math::fast>([](Scalar<float> a, In<float, 1> x, InOut<float, 1> y) { y = a * x + y; });

constexpr auto bias_gelu = kernel<"bias_gelu(x, bias, y)", Math::fast>(
    [](In<float, 2> x, In<float, 1> bias, Out<float, 2> y) { y = gelu_tanh(x + bias); });

constexpr auto black_scholes = kernel<"black_scholes(spot, strike, years, call, put)", Math::fast>(
    [](In<float, 1> spot, In<float, 1> strike, In<float, 1> years, Out<float, 1> call, Out<float, 1> put) {
      const auto normal = [](auto d) { return 0.5F + 0.5F * erf(d * (std::numbers::sqrt2_v<float> / 2)); };
      auto spread = bench::volatility * sqrt(years);
      auto discounted = strike * exp(-bench::interest_rate * years);
      auto d1 = log(spot / discounted) / spread + 0.5F * spread;
      auto price = spot * normal(d1) - discounted * normal(d1 - spread);
      call = price;
      put = price - spot + discounted;
    });

constexpr auto total = kernel<"sum(x, y)">([](In<float, 1> x, Out<float, 0> y) { y = sum(x); });

constexpr auto column_sum = kernel<"column_sum(x, y)">([](In<float, 2> x, Out<float, 1> y) { y = sum(x, axis<0>); });

constexpr auto transpose_add =
    kernel<"transpose_add(a, b, y)">([](In<float, 2> a, In<float, 2> b, Out<float, 2> y) { y = transpose(a) + b; });

constexpr auto row_softmax =
    kernel<"softmax(x, y)", Math::fast>([](In<float, 2> x, Out<float, 2> y) { y = softmax(x, axis<-1>); });

constexpr auto affine_layer_norm = kernel<"layer_norm(x, weight, bias, y)", Math::fast>(
    [](In<float, 2> x, In<float, 1> weight, In<float, 1> bias, Out<float, 2> y) {
      y = layer_norm(x, bench::epsilon) * weight + bias;
    });

constexpr auto residual_rms_norm = kernel<"residual_rms_norm(x, residual, weight, added, y)", Math::fast>(
    [](In<float, 2> x, In<float, 2> residual, In<float, 1> weight, Out<float, 2> added, Out<float, 2> y) {
      auto both = x + residual;
      added = both;
      y = rms_norm(both, bench::epsilon) * weight;
    });

constexpr auto running_sum =
    kernel<"scan(x, y)">([](In<float, 1> x, Out<float, 1> y) { y = cumulative_sum(x, axis<0>); });

constexpr auto fused_scan = kernel<"fused_scan(x, y)", Math::fast>(
    [](In<float, 1> x, Out<float, 1> y) { y = 0.5F * abs(cumulative_sum(x * x * x, axis<0>)); });

constexpr auto recurrence =
    kernel<"recurrence(a, b, y)", Math::fast>([](In<float, 1> a, In<float, 1> b, Out<float, 1> y) {
      const auto then = [](auto a1, auto b1, auto a2, auto b2) { return std::tuple{a1 * a2, b1 * a2 + b2}; };
      y = std::get<1>(scan(std::tuple{a, b}, axis<0>, std::tuple{1, 0}, then));
    });

constexpr auto blur = kernel<"blur(x, y)", Math::fast>([](In<float, 2> x, Out<float, 2> y) {
  const auto along = [](auto image, int down, int across) {
    return tabulate(image.shape(), [&](Index i, Index j) {
      const auto tap = [&](int k) { return bench::blur_weights[k + 2] * clamped(image)(i + k * down, j + k * across); };
      return tap(-2) + tap(-1) + tap(0) + tap(1) + tap(2);
    });
  };
  y = along(along(x, 0, 1), 1, 0);
});

constexpr auto harris = kernel<"harris(x, y)", Math::fast>([](In<float, 2> x, Out<float, 2> y) {
  const auto inner = [](auto image, auto element) {
    return tabulate({image.shape(0) - 2, image.shape(1) - 2}, element);
  };
  const auto box = [&](auto image) {
    return inner(image, [&](Index i, Index j) {
      const auto across = [&](Index row) { return image(row, j) + image(row, j + 1) + image(row, j + 2); };
      return across(i) + across(i + 1) + across(i + 2);
    });
  };
  auto dx = inner(x, [&](Index i, Index j) {
    const auto slope = [&](Index row) { return x(row, j + 2) - x(row, j); };
    return (slope(i) + 2 * slope(i + 1) + slope(i + 2)) / 12;
  });
  auto dy = inner(x, [&](Index i, Index j) {
    const auto slope = [&](Index column) { return x(i + 2, column) - x(i, column); };
    return (slope(j) + 2 * slope(j + 1) + slope(j + 2)) / 12;
  });
  auto xx = box(dx * dx);
  auto yy = box(dy * dy);
  auto xy = box(dx * dy);
  y = xx * yy - xy * xy - bench::harris_sensitivity * (xx + yy) * (xx + yy);
});

constexpr auto stencil_3d = kernel<"stencil_3d(x, y)", Math::fast>([](In<float, 3> x, Out<float, 3> y) {
  const auto at = clamped(x);
  auto around = tabulate(x.shape(), [&](Index i, Index j, Index k) {
    return at(i - 1, j, k) + at(i + 1, j, k) + at(i, j - 1, k) + at(i, j + 1, k) + at(i, j, k - 1) + at(i, j, k + 1);
  });
  y = x + bench::diffusivity * (around - 6 * x);
});

constexpr auto histogram = kernel<"histogram(x, counts)">(
    [](In<int, 1> x, Out<int, 1> counts) { counts = cast<int>(bincount(x, counts.shape(0))); });

constexpr auto row_gather = kernel<"row_gather(table, rows, y)">(
    [](In<float, 2> table, In<int, 1> rows, Out<float, 2> y) { y = take(table, rows, axis<0>); });

constexpr auto mandelbrot = kernel<"mandelbrot(steps)", Math::fast>([](Out<int, 2> steps) {
  steps = tabulate(steps.shape(), [&](Index i, Index j) {
    auto x = bench::mandelbrot_left + cast<float>(j) * (bench::mandelbrot_side / cast<float>(steps.shape(1)));
    auto y = bench::mandelbrot_top + cast<float>(i) * (bench::mandelbrot_side / cast<float>(steps.shape(0)));
    return std::get<2>(while_loop(
        std::tuple{x, y, 0},
        [](auto re, auto im, auto n) { return n < bench::mandelbrot_steps && re * re + im * im <= 4; },
        [&](auto re, auto im, auto n) { return std::tuple{re * re - im * im + x, 2 * re * im + y, n + 1}; }));
  });
});

constexpr auto n_body = kernel<"n_body(x, y, z, mass, ax, ay, az)", Math::fast>(
    [](In<float, 1> x, In<float, 1> y, In<float, 1> z, In<float, 1> mass, Out<float, 1> ax, Out<float, 1> ay,
       Out<float, 1> az) {
      auto dx = x - expand_dims(x, axis<1>);
      auto dy = y - expand_dims(y, axis<1>);
      auto dz = z - expand_dims(z, axis<1>);
      auto nearness = rsqrt(bench::softening + dx * dx + dy * dy + dz * dz);
      auto pull = mass * nearness * nearness * nearness;
      ax = sum(pull * dx, axis<1>);
      ay = sum(pull * dy, axis<1>);
      az = sum(pull * dz, axis<1>);
    });

constexpr auto sort_keys = kernel<"sort(x, y)">([](In<std::uint32_t, 1> x, Out<std::uint32_t, 1> y) { y = sort(x); });

/// NVIDIA's driver lowers the clocks of a GPU that is mostly idle, as it is between cases, unless a CUDA context is
/// open.
void hold_clocks() {
  try {
    device("cuda");
  } catch (const Error& error) {
    if (error.code() != ErrorCode::device_unavailable) throw;
  }
}

}  // namespace

int main(int count, char** arguments) try {
  bench::AccyMachine machine(count > 1 ? device(arguments[1]) : default_device());
  if (count > 1 && std::string_view(arguments[1]).starts_with("vulkan")) hold_clocks();
  using Integers = Tensor<int, 1>;
  using Keys = Tensor<std::uint32_t, 1>;
  const auto scaled_add = [](const auto& x, const auto& y) { saxpy(bench::saxpy_scale, x, y); };
  bench::Implementations all{
      {"saxpy", machine.with_ranks<1, 1>(scaled_add)},
      {"bias_gelu", machine.with_ranks<2, 1, 2>(bias_gelu)},
      {"black_scholes", machine.with_ranks<1, 1, 1, 1, 1>(black_scholes)},
      {"sum", machine.with_ranks<1, 0>(total)},
      {"column_sum", machine.with_ranks<2, 1>(column_sum)},
      {"transpose_add", machine.with_ranks<2, 2, 2>(transpose_add)},
      {"softmax", machine.with_ranks<2, 2>(row_softmax)},
      {"layer_norm", machine.with_ranks<2, 1, 1, 2>(affine_layer_norm)},
      {"residual_rms_norm", machine.with_ranks<2, 2, 1, 2, 2>(residual_rms_norm)},
      {"warm_launch", machine.with_ranks<1, 1>(scaled_add)},
      {"scan", machine.with_ranks<1, 1>(running_sum)},
      {"fused_scan", machine.with_ranks<1, 1>(fused_scan)},
      {"recurrence", machine.with_ranks<1, 1, 1>(recurrence)},
      {"blur", machine.with_ranks<2, 2>(blur)},
      {"harris", machine.with_ranks<2, 2>(harris)},
      {"stencil_3d", machine.with_ranks<3, 3>(stencil_3d)},
      {"histogram", machine.with_types<Integers, Integers>(histogram)},
      {"histogram_one_bin", machine.with_types<Integers, Integers>(histogram)},
      {"row_gather", machine.with_types<Tensor<float, 2>, Integers, Tensor<float, 2>>(row_gather)},
      {"mandelbrot", machine.with_types<Tensor<int, 2>>(mandelbrot)},
      {"n_body", machine.with_ranks<1, 1, 1, 1, 1, 1, 1>(n_body)},
      {"sort", machine.with_types<Keys, Keys>(sort_keys)},
  };
  all.merge(bench::workgroup_kernels(machine));
  all.merge(bench::accy_products(machine));
  all.merge(accy_attention(machine));
  all.merge(accy_sweep(machine));
  bench::serve(machine, all);
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
