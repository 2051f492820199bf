// accy's side of the benchmarks, on the device that the one argument names. No kernel has a schedule or fixed extents.
//
// Those with products or functions use `Math::fast`, since every peer contracts and approximates them.
#include <iostream>
#include <numbers>
#include <tuple>
#include <utility>

#include <accy/accy.hpp>

#include "harness/harness.hpp"

namespace {

using namespace accy;
using bench::Buffers;
using bench::Case;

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

class AccyMachine : public bench::Machine {
 public:
  explicit AccyMachine(Device dev) : dev_(dev) {}

  float* allocate(std::int64_t count) override { return tensors_.emplace_back(empty<float>(dev_, {count})).data(); }
  void release_all() override { tensors_.clear(); }
  void synchronize() override { dev_.synchronize(); }
  [[nodiscard]] bool is_host() const override { return dev_.backend() == Backend::cpu; }
  void upload(float* to, const float* from, std::int64_t count) override {
    borrow(dev_, to, {count}).copy_from({from, from + count});
  }
  void download(float* to, const float* from, std::int64_t count) override {
    borrow(dev_, from, {count}).copy_to({to, to + count});
  }

  /// Calls `launch` on the case's operands, as tensors of these ranks.
  template <int... Rank, class Kernel>
  [[nodiscard]] bench::Implementation with_ranks(Kernel launch) const {
    return [this, launch](const Case& which, const Buffers& buffers) -> bench::Launch {
      const auto arguments = [&]<std::size_t... K>(std::index_sequence<K...>) {
        return std::tuple{operand<Rank>(which, buffers, K)...};
      }(std::make_index_sequence<sizeof...(Rank)>());
      return [launch, arguments] { std::apply(launch, arguments); };
    };
  }

 private:
  template <int Rank>
  [[nodiscard]] Tensor<float, Rank> operand(const Case& which, const Buffers& buffers, std::size_t k) const {
    Shape<Rank> shape{};
    for (int axis = 0; axis < Rank; ++axis) shape[axis] = which.operands.at(k).shape.at(axis);
    return borrow(dev_, buffers[k], shape);
  }

  Device dev_;
  std::vector<Tensor<float, 1>> tensors_;
};

}  // namespace

int main(int count, char** arguments) try {
  AccyMachine machine(count > 1 ? device(arguments[1]) : default_device());
  const auto scaled_add = [](const auto& x, const auto& y) { saxpy(bench::saxpy_scale, x, y); };
  bench::serve(machine, {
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
                        });
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
