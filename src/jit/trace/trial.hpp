// Compares the times of a candidate with those of the incumbent, taken in turn.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

namespace accy::jit {

inline double median_of(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

struct Verdict {
  double ratio = 1;  ///< The candidate's median time over the incumbent's.
  double noise = 0;  ///< How far from 1 the ratio of two equal variants could be.
  double candidate_ns = 0;
  std::size_t samples = 0;

  [[nodiscard]] bool slower() const { return ratio > 1 + noise; }
  [[nodiscard]] bool faster() const { return ratio < 1 - noise; }
};

class Trial {
 public:
  /// `work` is the size of the launch, which lets launches of somewhat different shapes be compared.
  void add(bool of_candidate, double nanoseconds, double work) {
    (of_candidate ? candidate_ : incumbent_).push_back(std::max(nanoseconds, 1.0) / work);
    work_ = work;
  }

  /// Nothing until there are enough samples. More are wanted while they scatter too widely to tell the two apart.
  [[nodiscard]] std::optional<Verdict> verdict() const {
    const std::size_t samples = std::min(candidate_.size(), incumbent_.size());
    if (samples < fewest_samples) return std::nullopt;
    const double candidate = median_of(candidate_);
    const double incumbent = median_of(incumbent_);
    const double scatter = spread(candidate_, candidate) + spread(incumbent_, incumbent);
    const Verdict verdict{candidate / incumbent, std::max(least_noise, 3 * scatter / std::sqrt(samples)),
                          candidate * work_, samples};
    const bool is_clear = verdict.slower() || verdict.faster() || verdict.noise == least_noise;
    return is_clear || samples >= most_samples ? std::optional(verdict) : std::nullopt;
  }

 private:
  static constexpr std::size_t fewest_samples = 9;
  static constexpr std::size_t most_samples = 64;
  static constexpr double least_noise = 0.015;

  /// The median distance from the median, as a share of it.
  static double spread(std::vector<double> values, double median) {
    for (double& value : values) value = std::abs(value - median) / median;
    return median_of(std::move(values));
  }

  std::vector<double> candidate_;
  std::vector<double> incumbent_;
  double work_ = 1;
};

}  // namespace accy::jit
