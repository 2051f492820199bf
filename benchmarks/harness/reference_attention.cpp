// The formula of attention, one row at a time, in double precision.
#include <algorithm>
#include <cmath>

#include "harness/reference.hpp"

namespace bench {
namespace {

using Index = std::int64_t;

/// The weights of the keys that one row of queries sees.
std::vector<double> weights_of(const Case& which, Index row) {
  const Operand& q = which.operands[0];
  const Operand& k = which.operands[1];
  const Index queries = q.shape[2];
  const Index keys = k.shape[2];
  const Index features = q.shape[3];
  std::vector<double> weights(which.workload.ends_with("causal") ? row % queries + 1 : keys);
  for (Index key = 0; key < std::ssize(weights); ++key) {
    const Index first = (row / queries * keys + key) * features;
    for (Index at = 0; at < features; ++at) weights[key] += double{q[row * features + at]} * k[first + at];
  }
  const double peak = std::ranges::max(weights);
  double total = 0;
  for (double& weight : weights) total += weight = std::exp((weight - peak) / std::sqrt(features));
  for (double& weight : weights) weight /= total;
  return weights;
}

Outputs attention(const Case& which) {
  const Operand& v = which.operands[2];
  const Index features = v.shape[3];
  const auto at = [&, features, row = Index{-1}, weights = std::vector<double>{}](Index position) mutable {
    if (row != position / features) weights = weights_of(which, row = position / features);
    const Index top = row / which.operands[0].shape[2] * v.shape[2] * features + position % features;
    double sum = 0;
    for (Index key = 0; key < std::ssize(weights); ++key) sum += weights[key] * v[top + key * features];
    return sum;
  };
  return {{.at = at, .scale = 0.25, .run_length = 16, .tolerance = v.format == Format::f32 ? 1e-4 : 1e-2}};
}

}  // namespace

Formulas attention_formulas() {
  Formulas formulas;
  for (const char* name :
       {"attention", "attention_causal", "attention_bf16", "attention_bf16_causal", "decode", "decode_bf16"})
    formulas[name] = attention;
  return formulas;
}

}  // namespace bench
