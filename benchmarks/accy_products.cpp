// accy's side of the matrix products and convolutions, in generated code alone.
#include "accy_machine.hpp"

namespace bench {
namespace {

using namespace accy;

template <class T, Math M, int A = 2, int B = 2, int C = 2>
constexpr auto product = kernel<"product(a, b, c)", M>([](In<T, A> a, In<T, B> b, Out<T, C> c) { c = matmul(a, b); });

template <class T, Math M>
constexpr auto dense = kernel<"dense(a, b, bias, c)", M>([](In<T, 2> a, In<T, 2> b, In<T, 1> bias, Out<T, 2> c) {
  c = cast<T>(gelu_tanh(matmul<float>(a, b) + cast<float>(bias)));
});

constexpr auto convolve = kernel<"conv2d(x, filters, y)">([](In<float, 4> x, In<float, 4> filters, Out<float, 4> y) {
  y = conv2d(x, filters, {.padding = filters.shape(3) / 2});
});

template <class Kernel>
auto generated(const Kernel& kernel) {
  return kernel.with({.vendor_libraries = false});
}

template <class T, Math M = Math::exact>
Implementation alone(const AccyMachine& machine) {
  return machine.with_types<Tensor<T, 2>, Tensor<T, 2>, Tensor<T, 2>>(generated(product<T, M>));
}

template <class T, Math M = Math::fast>
Implementation with_gelu(const AccyMachine& machine) {
  return machine.with_types<Tensor<T, 2>, Tensor<T, 2>, Tensor<T, 1>, Tensor<T, 2>>(generated(dense<T, M>));
}

template <int A, int B, int C>
Implementation of_ranks(const AccyMachine& machine) {
  return machine.with_ranks<A, B, C>(generated(product<float, Math::exact, A, B, C>));
}

}  // namespace

Implementations accy_products(const AccyMachine& machine) {
  Implementations all{
      {"matmul", alone<float>(machine)},
      {"matmul_gelu", with_gelu<float>(machine)},
      {"matmul_f64", alone<double>(machine)},
      {"matmul_bf16", alone<bf16>(machine)},
      {"matmul_bf16_gelu", with_gelu<bf16>(machine)},
      {"matmul_f16", alone<f16>(machine)},
      {"matrix_vector", of_ranks<2, 1, 1>(machine)},
      {"vector_matrix", of_ranks<1, 2, 1>(machine)},
      {"few_rows", alone<float>(machine)},
      {"long_depth", alone<float>(machine)},
      {"batched", of_ranks<3, 3, 3>(machine)},
      {"conv2d", machine.with_ranks<4, 4, 4>(generated(convolve))},
  };
  if (machine.supports(Math::tf32_tensor)) {
    all["matmul_tf32"] = alone<float, Math::tf32_tensor>(machine);
    all["matmul_tf32_gelu"] = with_gelu<float, Math::tf32_tensor>(machine);
  }
  return all;
}

}  // namespace bench
