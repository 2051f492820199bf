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

dnnl::primitive_attr then_gelu() {
  dnnl::post_ops then;
#if DNNL_VERSION_MAJOR >= 3
  then.append_eltwise(dnnl::algorithm::eltwise_gelu_tanh, 0, 0);
#else
  then.append_eltwise(1, dnnl::algorithm::eltwise_gelu_tanh, 0, 0);
#endif
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(then);
  return attributes;
}

Launch bias_gelu(const Case& which, const Buffers& buffers) {
  const Layout all = matrix(which.rows(), which.columns());
  const Layout row = matrix(1, which.columns());
  const dnnl::primitive_attr attributes = then_gelu();
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::binary::primitive_desc plan(engine(), dnnl::algorithm::binary_add, all, row, all, attributes);
#else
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

Launch product(const Case& which, const Buffers& buffers) {
  const ProductSizes size(which);
  const auto batched = [&](std::int64_t rows, std::int64_t columns) {
    return size.batch == 1
               ? matrix(rows, columns)
               : Layout({size.batch, rows, columns}, dnnl::memory::data_type::f32, dnnl::memory::format_tag::abc);
  };
  const Layout a = batched(size.rows, size.depth);
  const Layout b = batched(size.depth, size.columns);
  const Layout c = batched(size.rows, size.columns);
  const Layout bias = size.has_bias ? matrix(1, size.columns) : Layout();
  const dnnl::primitive_attr attributes = size.has_bias ? then_gelu() : dnnl::primitive_attr();
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::matmul::primitive_desc plan(engine(), a, b, bias, c, attributes);
#else
  const dnnl::matmul::primitive_desc plan({a, b, bias, c}, attributes, engine());
#endif
  std::vector<Argument> arguments{{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}};
  if (size.has_bias) arguments.insert(arguments.end() - 1, {DNNL_ARG_BIAS, bias});
  return launcher(dnnl::matmul(plan), buffers, arguments);
}

/// Its fast kernels need layouts of their own, so the time includes reordering to and from them.
Launch conv2d(const Case& which, const Buffers& buffers) {
  using Tag = dnnl::memory::format_tag;
  const auto layout = [&](std::size_t k, Tag tag) {
    return Layout(which.operands[k].shape, dnnl::memory::data_type::f32, tag);
  };
  const dnnl::memory::dims ones{1, 1};
  const dnnl::memory::dims padding(2, which.operands[1].shape.back() / 2);
  constexpr auto algorithm = dnnl::algorithm::convolution_direct;
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::convolution_forward::primitive_desc plan(engine(), inference, algorithm, layout(0, Tag::any),
                                                       layout(1, Tag::any), layout(2, Tag::any), ones, padding,
                                                       padding);
#else
  const dnnl::convolution_forward::primitive_desc plan(
      {inference, algorithm, layout(0, Tag::any), layout(1, Tag::any), layout(2, Tag::any), ones, padding, padding},
      engine());
#endif
  std::vector<dnnl::memory> given;
  std::vector<dnnl::memory> own;
  for (const Layout& preferred : {plan.src_desc(), plan.weights_desc(), plan.dst_desc()}) {
    const dnnl::memory& plain = given.emplace_back(layout(own.size(), Tag::abcd), engine(), buffers[own.size()]);
    own.push_back(preferred == plain.get_desc() ? plain : dnnl::memory(preferred, engine()));
  }
  return [=, convolve = dnnl::convolution_forward(plan), stream = dnnl::stream(engine())]() mutable {
    const auto reorder = [&](dnnl::memory& from, dnnl::memory& to) {
      if (from != to) dnnl::reorder(from, to).execute(stream, from, to);
    };
    reorder(given[0], own[0]);
    reorder(given[1], own[1]);
    convolve.execute(stream, {{DNNL_ARG_SRC, own[0]}, {DNNL_ARG_WEIGHTS, own[1]}, {DNNL_ARG_DST, own[2]}});
    reorder(own[2], given[2]);
    stream.wait();
  };
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  Machine host;
  serve(host, {{"bias_gelu", bias_gelu},
               {"softmax", softmax},
               {"layer_norm", layer_norm},
               {"matmul", product},
               {"matmul_gelu", product},
               {"matrix_vector", product},
               {"vector_matrix", product},
               {"few_rows", product},
               {"long_depth", product},
               {"batched", product},
               {"conv2d", conv2d}});
}
