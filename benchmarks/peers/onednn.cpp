// The peer of oneDNN 2 or 3, for the workloads that it has one primitive for.
#include <unordered_map>

#include <oneapi/dnnl/dnnl.hpp>

#include "harness/harness.hpp"

namespace bench {
namespace {

using Layout = dnnl::memory::desc;
constexpr auto inference = dnnl::prop_kind::forward_inference;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

Layout matrix(std::int64_t rows, std::int64_t columns) {
  return {{rows, columns}, dnnl::memory::data_type::f32, dnnl::memory::format_tag::ab};
}

struct Argument {
  int role;
  Layout layout;
};

/// The arguments are the case's operands, in order.
Launch launcher(const dnnl::primitive& primitive, const Buffers& buffers, const std::vector<Argument>& arguments) {
  std::unordered_map<int, dnnl::memory> memories;
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    memories.emplace(arguments[k].role, dnnl::memory(arguments[k].layout, engine(), buffers.at(k)));
  }
  return [=, stream = dnnl::stream(engine())]() mutable {
    primitive.execute(stream, memories);
    stream.wait();
  };
}

Launch bias_gelu(const Case& which, const Buffers& buffers) {
  const Layout all = matrix(which.rows(), which.columns());
  const Layout row = matrix(1, which.columns());
  dnnl::post_ops then;
  dnnl::primitive_attr attributes;
#if DNNL_VERSION_MAJOR >= 3
  then.append_eltwise(dnnl::algorithm::eltwise_gelu_tanh, 0, 0);
  attributes.set_post_ops(then);
  const dnnl::binary::primitive_desc plan(engine(), dnnl::algorithm::binary_add, all, row, all, attributes);
#else
  then.append_eltwise(1, dnnl::algorithm::eltwise_gelu_tanh, 0, 0);
  attributes.set_post_ops(then);
  const dnnl::binary::primitive_desc plan({dnnl::algorithm::binary_add, all, row, all}, attributes, engine());
#endif
  return launcher(dnnl::binary(plan), buffers, {{DNNL_ARG_SRC_0, all}, {DNNL_ARG_SRC_1, row}, {DNNL_ARG_DST, all}});
}

Launch softmax(const Case& which, const Buffers& buffers) {
  const Layout all = matrix(which.rows(), which.columns());
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::softmax_forward::primitive_desc plan(engine(), inference, dnnl::algorithm::softmax_accurate, all, all, 1);
#else
  const dnnl::softmax_forward::primitive_desc plan({inference, all, 1}, engine());
#endif
  return launcher(dnnl::softmax_forward(plan), buffers, {{DNNL_ARG_SRC, all}, {DNNL_ARG_DST, all}});
}

Launch layer_norm(const Case& which, const Buffers& buffers) {
  using Norm = dnnl::layer_normalization_forward;
  const Layout all = matrix(which.rows(), which.columns());
  const Layout row({which.columns()}, dnnl::memory::data_type::f32, dnnl::memory::format_tag::a);
  const auto affine = dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift;
#if DNNL_VERSION_MAJOR >= 3
  const Norm::primitive_desc plan(engine(), inference, all, all, epsilon, affine);
#else
  const Norm::primitive_desc plan({inference, all, epsilon, affine}, engine());
#endif
  return launcher(Norm(plan), buffers,
                  {{DNNL_ARG_SRC, all}, {DNNL_ARG_SCALE, row}, {DNNL_ARG_SHIFT, row}, {DNNL_ARG_DST, all}});
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  Machine host;
  serve(host, {{"bias_gelu", bias_gelu}, {"softmax", softmax}, {"layer_norm", layer_norm}});
}
