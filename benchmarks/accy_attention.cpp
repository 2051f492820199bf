// accy's side of attention.
#include "accy_machine.hpp"

namespace bench {
namespace {

using namespace accy;

template <class T, class... Option>
constexpr auto attend = kernel<"attend(q, k, v, y)", Math::fast>(
    [](In<T, 4> q, In<T, 4> k, In<T, 4> v, Out<T, 4> y) { y = attention(q, k, v, Option{}...); });

template <class T, class... Option>
Implementation of_type(const AccyMachine& machine) {
  return machine.with_types<Tensor<T, 4>, Tensor<T, 4>, Tensor<T, 4>, Tensor<T, 4>>(attend<T, Option...>);
}

}  // namespace

Implementations accy_attention(const AccyMachine& machine) {
  return {
      {"attention", of_type<float>(machine)},     {"attention_causal", of_type<float, Causal>(machine)},
      {"attention_bf16", of_type<bf16>(machine)}, {"attention_bf16_causal", of_type<bf16, Causal>(machine)},
      {"decode", of_type<float>(machine)},        {"decode_bf16", of_type<bf16>(machine)},
  };
}

}  // namespace bench
