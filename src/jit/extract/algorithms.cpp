// Each rule visits every node once, its own new ones included, until it has added its share of nodes.
#include "jit/extract/algorithms.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include <accy/ir/products.hpp>
#include <accy/ir/rules.hpp>
#include <boost/container/static_vector.hpp>

#include "jit/plan/size.hpp"

namespace accy::jit {
namespace {

using ir::no_node;
using ir::Node;
using ir::NodeId;
using ir::Op;

/// Enough for every grouping of a chain of about twelve.
constexpr std::uint32_t most_regrouped_nodes = 600;
/// In the payload of an `attend`, beside those of `attend_payload`.
constexpr std::uint64_t presumed_keys = 4;

using Labels = boost::container::static_vector<int, ir::label_count>;

bool has(const Labels& labels, int label) { return std::ranges::count(labels, label) != 0; }

/// An array whose axes have labels, which may be any numbers.
struct Labelled {
  NodeId value = no_node;
  Labels labels;
};

Labels first_labels(int count) {
  Labels labels;
  for (int label = 0; label < count; ++label) labels.push_back(label);
  return labels;
}

/// Whether some axis of the result comes from `a` and not from `b`.
bool has_own_axis(const Labelled& a, const Labelled& b, const Labels& result) {
  return std::ranges::any_of(result, [&](int label) { return has(a.labels, label) && !has(b.labels, label); });
}

class Algorithms {
 public:
  explicit Algorithms(ir::EGraph& graph) : graph_(graph) {}

  void run() {
    apply(ir::recognise_product, &Algorithms::recognise_product);
    apply(ir::regroup_products, &Algorithms::regroup_products);
    apply(ir::stream_attention, &Algorithms::stream_attention);
    apply(ir::use_tensor_cores, &Algorithms::use_tensor_cores);
  }

 private:
  void apply(ir::RuleId rule, void (Algorithms::*visit)(NodeId)) {
    rule_ = rule;
    for (NodeId id = 0; id < graph_.nodes.size; ++id) {
      if (!graph_.links.items[id].duplicate) (this->*visit)(id);
    }
    graph_.rebuild();
  }

  /// A copy, since adding a node may move the others.
  [[nodiscard]] Node at(NodeId id) const { return graph_.nodes.items[id]; }
  [[nodiscard]] bool same(NodeId a, NodeId b) const { return graph_.find(a) == graph_.find(b); }
  NodeId add(const Node& node) { return graph_.add(node, rule_); }
  void equate(NodeId a, NodeId b) { graph_.merge(a, b); }

  /// The members of a class that have this op.
  [[nodiscard]] std::vector<Node> forms(NodeId value, Op op) const {
    std::vector<Node> found;
    for (NodeId id = graph_.find(value); id != no_node; id = graph_.links.items[id].next_member) {
      if (at(id).op == op && !graph_.links.items[id].duplicate) found.push_back(at(id));
    }
    return found;
  }

  [[nodiscard]] Labelled factor(const Node& product, int k) const {
    Labelled found{product.operands[k], {}};
    for (int axis = 0; axis < at(found.value).rank; ++axis) found.labels.push_back(label_of(product, k, axis));
    return found;
  }

  /// Adds a product with the type and the freedom of `like`.
  NodeId add_product(Op op, const Node& like, const Labelled& a, const Labelled& b, Labels result) {
    Node node{op, like.dtype, static_cast<std::uint8_t>(result.size()), like.math, false, {a.value, b.value, no_node}};
    for (int k = 0; k < 2; ++k) {
      const Labels& labels = (k == 0 ? a : b).labels;
      for (int axis = 0; axis < std::ssize(labels); ++axis) {
        if (!has(result, labels[axis])) result.push_back(labels[axis]);
        node.payload |=
            ir::label_payload(k, axis, static_cast<int>(std::ranges::find(result, labels[axis]) - result.begin()));
      }
    }
    return add(node);
  }

  /// The value without the axes that `expand_dims` gave it.
  [[nodiscard]] Labelled without_new_axes(Labelled given) const {
    const Node view = at(graph_.find(given.value));
    if (view.op != Op::expand_dims) return given;
    Labelled source{view.operands[0], {}};
    for (std::size_t axis = 0; axis < given.labels.size(); ++axis) {
      if (!has_axis(view.payload, axis)) source.labels.push_back(given.labels[axis]);
    }
    return without_new_axes(source);
  }

  /// Takes both factors as the 16-bit floats that they were widened from, if they were.
  void narrow(Labelled& a, Labelled& b) const {
    const Node left = at(graph_.find(a.value));
    const Node right = at(graph_.find(b.value));
    if (left.op != Op::cast || right.op != Op::cast || left.dtype != DType::f32) return;
    const DType source = at(left.operands[0]).dtype;
    if (!is_half(source) || at(right.operands[0]).dtype != source) return;
    a.value = left.operands[0];
    b.value = right.operands[0];
  }

  /// sum(a * b), where each of a and b is broadcast along an axis of the result, is their product.
  void recognise_product(NodeId id) {
    const Node sum = at(id);
    // The later rules must see through the axes that a sum keeps and its caller drops.
    for (const Node& view : sum.op == Op::squeeze ? forms(sum.operands[0], Op::expand_dims) : std::vector<Node>{}) {
      if (view.payload == sum.payload) equate(id, view.operands[0]);
    }
    if (sum.op != Op::sum || sum.keep_order) return;
    for (const Node& multiply : forms(sum.operands[0], Op::multiply)) {
      const auto aligned = [&](NodeId value) {
        const Labels all = first_labels(sum.rank);
        return without_new_axes({value, Labels(all.end() - at(value).rank, all.end())});
      };
      Labelled a = aligned(multiply.operands[0]);
      Labelled b = aligned(multiply.operands[1]);
      narrow(a, b);
      a = without_new_axes(a);
      b = without_new_axes(b);
      Labels result;
      std::uint64_t new_axes = 0;
      bool contracts = false;
      for (const int axis : first_labels(sum.rank)) {
        const bool is_summed = has_axis(sum.payload, axis);
        contracts = contracts || (is_summed && has(a.labels, axis) && has(b.labels, axis));
        if (!is_summed && (has(a.labels, axis) || has(b.labels, axis))) {
          result.push_back(axis);
        } else {
          new_axes |= 1U << axis;
        }
      }
      if (!contracts || !has_own_axis(a, b, result) || !has_own_axis(b, a, result)) continue;
      if (has(a.labels, result.back()) && !has(b.labels, result.back())) std::swap(a, b);
      const Node like{.dtype = sum.dtype, .math = std::min(sum.math, multiply.math)};
      const NodeId product = add_product(Op::einsum, like, a, b, result);
      equate(id, add({.op = Op::expand_dims,
                      .dtype = sum.dtype,
                      .rank = sum.rank,
                      .operands = {product, no_node, no_node},
                      .payload = new_axes}));
    }
  }

  [[nodiscard]] bool may_regroup(const Node& node) const {
    return (node.op == Op::matmul || node.op == Op::einsum) && (node.math != Math::exact || !is_float(node.dtype)) &&
           at(node.operands[0]).dtype == node.dtype;
  }

  /// The product of two of three factors, with the axes that the third or the result needs.
  std::optional<Labelled> multiply_first(const Node& like, const Labelled& a, const Labelled& b, const Labelled& third,
                                         const Labels& result) {
    const auto is_needed = [&](int label) { return has(third.labels, label) || has(result, label); };
    if (std::ranges::none_of(a.labels, [&](int label) { return has(b.labels, label) && !is_needed(label); }))
      return std::nullopt;
    // In the order that `matmul` has, so that equal parts of a chain are one class.
    Labels kept;
    for (int label = 0; label + 2 < std::ssize(result); ++label) {
      if (has(a.labels, label) || has(b.labels, label)) kept.push_back(label);
    }
    for (const Labelled* own : {&a, &b}) {
      for (const int label : own->labels) {
        if (is_needed(label) && !has(kept, label)) kept.push_back(label);
      }
    }
    if (kept.size() > max_rank) return std::nullopt;
    return Labelled{add_product(Op::einsum, like, a, b, kept), kept};
  }

  /// (a b) c is a (b c), and where the labels allow it (a c) b.
  void regroup_products(NodeId id) {
    const Node outer = at(id);
    if (!may_regroup(outer)) return;
    for (int side = 0; side < 2; ++side) {
      for (const Op op : {Op::matmul, Op::einsum}) {
        for (const Node& inner : forms(outer.operands[side], op)) {
          if (may_regroup(inner) && regrouped_ < most_regrouped_nodes) regroup(id, side, inner);
        }
      }
    }
  }

  void regroup(NodeId id, int side, const Node& inner) {
    const Node outer = at(id);
    const std::uint32_t before = graph_.nodes.size;
    // Whichever way a later regrouping reaches the inner product, it then finds this class.
    Node twin = inner;
    twin.op = Op::einsum;
    equate(outer.operands[side], add(twin));

    const Labels middle = factor(outer, side).labels;
    Labelled parts[] = {factor(inner, 0), factor(inner, 1)};
    for (Labelled& part : parts) {
      for (int& label : part.labels) label = label < inner.rank ? middle[label] : ir::label_count + label;
    }
    const Labelled other = factor(outer, 1 - side);
    const Labels result = first_labels(outer.rank);
    const Node like{.dtype = outer.dtype, .math = std::min(outer.math, inner.math)};
    for (int k = 0; k < 2; ++k) {
      const auto first = side == 0 ? multiply_first(like, parts[k], other, parts[1 - k], result)
                                   : multiply_first(like, other, parts[k], parts[1 - k], result);
      if (first)
        equate(id, add_product(Op::einsum, like, k == 0 ? *first : parts[0], k == 0 ? parts[1] : *first, result));
    }
    regrouped_ += graph_.nodes.size - before;
  }

  /// Whether the class is that reduction of `of` along its last axis.
  [[nodiscard]] bool reduces_rows(NodeId value, Op op, NodeId of) const {
    return std::ranges::any_of(forms(value, op), [&](const Node& node) {
      return node.payload == 1U << (node.rank - 1U) && same(node.operands[0], of);
    });
  }

  /// `x`, if the class is exp(x - max(x)) under `fast`.
  [[nodiscard]] NodeId shifted_exponent(NodeId value) const {
    for (const Node& exp : forms(value, Op::exp)) {
      for (const Node& shifted : forms(exp.operands[0], Op::subtract)) {
        if (exp.math != Math::exact && reduces_rows(shifted.operands[1], Op::max, shifted.operands[0]))
          return shifted.operands[0];
      }
    }
    return no_node;
  }

  /// `x`, if the class is the softmax of its rows. Under `fast` a quotient has been given this form too.
  [[nodiscard]] NodeId softmax_operand(NodeId value) const {
    for (const Node& multiply : forms(value, Op::multiply)) {
      for (int k = 0; k < 2; ++k) {
        for (const Node& divide : forms(multiply.operands[1 - k], Op::divide)) {
          const NodeId one = graph_.links.items[graph_.find(divide.operands[0])].literal;
          if (one != no_node && at(one).payload == float_bits(divide.dtype, 1) &&
              reduces_rows(divide.operands[1], Op::sum, multiply.operands[k]))
            return shifted_exponent(multiply.operands[k]);
        }
      }
    }
    return no_node;
  }

  /// Whether the value follows from a product element by element.
  [[nodiscard]] bool follows_product(NodeId value) const {
    std::set<NodeId> seen;
    for (std::vector<NodeId> pending{value}; !pending.empty();) {
      const Node node = at(graph_.find(pending.back()));
      if (is_product(node.op) || !forms(pending.back(), Op::einsum).empty()) return true;
      pending.pop_back();
      for (int k = 0; is_elementwise(node.op) && k < info(node.op).arity; ++k) {
        if (seen.insert(node.operands[k]).second) pending.push_back(node.operands[k]);
      }
    }
    return false;
  }

  /// softmax(scores) x values need not store the scores, where those come from a product.
  void stream_attention(NodeId id) {
    const Node product = at(id);
    if ((product.op != Op::matmul && product.op != Op::einsum) || product.math == Math::exact) return;
    const int ranks[] = {at(product.operands[0]).rank, at(product.operands[1]).rank};
    const ir::MatrixLabels labels(ranks[0], ranks[1]);
    if (ranks[0] < 2 || ranks[1] < 2 || product.payload != labels.payload || product.rank != labels.rank) return;
    const Node weights = at(graph_.find(product.operands[0]));
    const bool is_narrowed = weights.op == Op::cast && is_half(weights.dtype);
    const NodeId scores = softmax_operand(is_narrowed ? weights.operands[0] : product.operands[0]);
    if (scores == no_node || at(scores).dtype != (is_half(product.dtype) ? DType::f32 : product.dtype) ||
        !follows_product(scores))
      return;
    const std::uint64_t payload = ir::attend_payload(false, true) | (product.op == Op::einsum ? presumed_keys : 0);
    equate(id, add({Op::attend,
                    product.dtype,
                    product.rank,
                    product.math,
                    false,
                    {scores, product.operands[1], no_node},
                    payload}));
  }

  /// A product of matrices of 16-bit floats, or of f32 where TF32 is allowed, can run on tensor cores.
  void use_tensor_cores(NodeId id) {
    const Node product = at(id);
    if (!is_product(product.op) || product.op == Op::tensor_product) return;
    Labelled a = factor(product, 0);
    Labelled b = factor(product, 1);
    narrow(a, b);
    const DType dtype = at(a.value).dtype;
    const Labels result = first_labels(product.rank);
    const bool is_eligible = is_half(dtype) || (dtype == DType::f32 && product.math == Math::tf32_tensor);
    if (is_eligible && has_own_axis(a, b, result) && has_own_axis(b, a, result))
      equate(id, add_product(Op::tensor_product, product, a, b, result));
  }

  ir::EGraph& graph_;
  ir::RuleId rule_ = ir::no_rule;
  std::uint32_t regrouped_ = 0;
};

}  // namespace

void add_algorithms(ir::EGraph& graph) { Algorithms(graph).run(); }

bool presumes_equal_keys(const ir::Node& node) { return node.op == Op::attend && (node.payload & presumed_keys) != 0; }

bool depends_on_shapes(const ir::EGraph& graph) {
  for (NodeId id = graph.written(); id < graph.nodes.size; ++id) {
    if (graph.links.items[id].made_by == ir::regroup_products || presumes_equal_keys(graph.nodes.items[id]))
      return true;
  }
  return false;
}

}  // namespace accy::jit
