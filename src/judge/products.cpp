// Visits every combination of a product's labels, and every key of each query.
#include "judge/products.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <accy/ir/products.hpp>

#include "jit/text.hpp"

namespace accy::judging {
namespace {

using ir::Op;
using Real = long double;

std::vector<double> reals_of(const Array& array) {
  std::vector<double> reals(array.elements.size());
  std::ranges::transform(array.elements, reals.begin(), [&](Bits bits) { return float_value(array.dtype, bits); });
  return reals;
}

struct Label {
  std::int64_t extent = 1;
  std::array<std::int64_t, 2> strides{};
};

std::vector<Label> labels_of(const ir::Node& node, const std::array<const Array*, 2>& factors) {
  std::vector<Label> labels(node.rank);
  std::array<int, ir::label_count> holder{};  // One more than the last operand that had the label, or 0.
  for (int k = 0; k < 2; ++k) {
    const Dimensions& shape = factors[k]->shape;
    std::array<std::int64_t, ir::label_count> own{};
    std::int64_t stride = 1;
    for (int axis = static_cast<int>(shape.size()); axis-- > 0; stride *= shape[axis]) {
      const int number = label_of(node, k, axis);
      labels.resize(std::max<std::size_t>(labels.size(), number + 1));
      Label& label = labels[number];
      const bool is_strict = number >= node.rank && (node.op == Op::matmul || node.op == Op::scores);
      const bool fits = holder[number] == k + 1 ? own[number] == shape[axis]
                                                : holder[number] == 0 || label.extent == shape[axis] ||
                                                      (!is_strict && (label.extent == 1 || shape[axis] == 1));
      if (!fits) fail(ErrorCode::shape_mismatch, factors[0]->shape, " and ", factors[1]->shape, " do not fit");
      holder[number] = k + 1;
      own[number] = shape[axis];
      if (shape[axis] == 1) continue;
      label.extent = shape[axis];
      label.strides[k] += stride;
    }
  }
  return labels;
}

/// The positions in both operands of each combination of these labels, in row-major order.
std::vector<std::array<std::int64_t, 2>> positions_of(std::span<const Label> labels) {
  std::vector<std::array<std::int64_t, 2>> positions(1);
  for (const Label& label : labels) {
    std::vector<std::array<std::int64_t, 2>> further;
    further.reserve(positions.size() * label.extent);
    for (const auto& [a, b] : positions) {
      for (std::int64_t k = 0; k < label.extent; ++k)
        further.push_back({a + k * label.strides[0], b + k * label.strides[1]});
    }
    positions = std::move(further);
  }
  return positions;
}

}  // namespace

Array multiply(const ir::Node& node, const Array& a, const Array& b) {
  const std::vector<Label> labels = labels_of(node, {&a, &b});
  const auto kept = std::span(labels).first(node.rank);
  const auto steps = positions_of(std::span(labels).subspan(node.rank));
  Array result{node.dtype, Dimensions(kept.size()), {}};
  std::ranges::transform(kept, result.shape.begin(), &Label::extent);
  result.elements.reserve(count_of(result.shape));
  const bool is_real = is_float(node.dtype);
  const std::vector<double> x = is_real ? reals_of(a) : std::vector<double>{};
  const std::vector<double> y = is_real ? reals_of(b) : std::vector<double>{};
  for (const auto& [i, j] : positions_of(kept)) {
    Real real = 0;
    Bits whole = 0;
    for (const auto& [along_a, along_b] : steps) {
      if (is_real) {
        real += Real{x[i + along_a]} * y[j + along_b];
      } else {
        whole += a.elements[i + along_a] * b.elements[j + along_b];
      }
    }
    result.elements.push_back(is_real ? float_bits(node.dtype, static_cast<double>(real))
                                      : integer_bits(node.dtype, static_cast<std::int64_t>(whole)));
  }
  return result;
}

Array attend(const ir::Node& node, const Array& scores, const Array& values) {
  const std::int64_t queries = scores.shape.end()[-2];
  const std::int64_t keys = scores.shape.back();
  const std::int64_t features = values.shape.back();
  if (values.shape.end()[-2] != keys)
    fail(ErrorCode::shape_mismatch, scores.shape, " and ", values.shape, " do not fit");
  const Dimensions batch =
      common_shape({scores.shape.begin(), scores.shape.end() - 2}, {values.shape.begin(), values.shape.end() - 2});
  const auto stacked = [&](std::int64_t rows, std::int64_t columns) {
    Dimensions shape = batch;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  const std::vector<double> all_scores = reals_of(broadcast(scores, stacked(queries, keys)));
  const std::vector<double> all_values = reals_of(broadcast(values, stacked(keys, features)));

  Array result{node.dtype, stacked(queries, features), {}};
  result.elements.reserve(count_of(result.shape));
  for (std::int64_t row = 0; row < count_of(batch) * queries; ++row) {
    const std::int64_t seen = is_causal(node) ? std::max<std::int64_t>(row % queries + keys - queries + 1, 0) : keys;
    const auto own = std::span(all_scores).subspan(row * keys, seen);
    const bool sees_none = std::ranges::all_of(own, [](double score) { return score == -HUGE_VAL; });
    const bool gives_zero = keys == 0 || (sees_none && !is_like_softmax(node));
    const Real peak = own.empty() ? 0 : std::ranges::max(own);
    Real total = 0;
    std::vector<Real> sums(features);
    for (std::int64_t key = 0; key < seen; ++key) {
      const Real weight = std::exp(own[key] - peak);
      total += weight;
      for (std::int64_t k = 0; k < features; ++k)
        sums[k] += weight * all_values[(row / queries * keys + key) * features + k];
    }
    for (const Real sum : sums)
      result.elements.push_back(float_bits(node.dtype, gives_zero ? 0 : static_cast<double>(sum / total)));
  }
  return result;
}

void check_convolution(const Array& images, const Array& numbers, const Array& filters) {
  const Dimensions list = numbers.values<std::int64_t>();
  for (int at = 0; at <= ir::groups_at; ++at) {
    const bool is_padding = at >= ir::paddings_at && at < ir::dilations_at;
    if (list.at(at) < (is_padding ? 0 : 1)) fail(ErrorCode::invalid_argument, "the numbers are ", list);
  }
  const std::int64_t groups = list[ir::groups_at];
  bool fits = images.shape[1] == filters.shape[1] * groups && filters.shape[0] % groups == 0;
  for (int side = 0; side < 2; ++side) {
    const std::int64_t padded = images.shape[2 + side] + 2 * list[ir::paddings_at + side];
    fits =
        fits && filters.shape[2 + side] > 0 && (filters.shape[2 + side] - 1) * list[ir::dilations_at + side] < padded;
  }
  if (!fits) fail(ErrorCode::shape_mismatch, images.shape, " and ", filters.shape, " do not fit");
}

}  // namespace accy::judging
