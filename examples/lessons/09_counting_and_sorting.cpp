// Lesson 9: random numbers, counting and sorting.
//
// In these operations the data decide where each element goes.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <vector>

#include <accy/accy.hpp>

#include "support/check.hpp"
#include "support/draw.hpp"

using namespace accy;

// Random numbers have no state: each is a function of a seed and a position. So threads need no order among
// themselves, a run can be repeated, and the uniform numbers are the same on every device.
constexpr auto two_humps = kernel<"two_humps(seed, samples)">([](Scalar<std::int64_t> seed, Out<float, 1> samples) {
  const auto coin = random_uniform<float>(seed, samples.shape());
  const auto noise = random_normal<float>(seed + 1, samples.shape());
  samples = where(coin < 0.25f, 16 + 4 * noise, 46 + 8 * noise);
});

// `bincount` counts how often each index occurs. The indices are computed on the way, and never stored.
constexpr int bins = 72;
constexpr auto histogram = kernel<"histogram(samples)">(
    [](In<float, 1> samples) { return bincount(clip(cast<int>(samples), 0, bins - 1), bins); });

// A sort is an expression like any other. `take` picks elements by an array of indices.
constexpr auto ranked = kernel<"ranked(samples, places)">(
    [](In<float, 1> samples, In<int, 1> places) { return take(sort(samples), places, axis<0>); });

int main() {
  const Device dev = default_device();
  constexpr int count = 100'000;
  const auto samples = empty<float>(dev, {count});
  two_humps(1, samples);

  const auto counts = histogram(samples);
  chart("100,000 samples from a mixture of two bells", counts, 12);
  const std::vector<float> quartiles = ranked(samples, tensor(dev, {count / 4, count / 2, 3 * count / 4})).to_vector();
  std::printf("\nThe quartiles are %.2f, %.2f and %.2f\n", quartiles[0], quartiles[1], quartiles[2]);

  std::vector<float> host = samples.to_vector();
  std::vector<std::int64_t> wanted(bins);
  for (const float value : host) ++wanted[std::clamp(static_cast<int>(value), 0, bins - 1)];
  check(counts.to_vector() == wanted, "the counts");
  std::ranges::sort(host);
  check(quartiles == std::vector{host[count / 4], host[count / 2], host[3 * count / 4]}, "the quartiles");

  // An index that is out of range touches no memory. It is an error, at the latest when the result is read.
  check_refused("100000", [&] { return ranked(samples, tensor(dev, {0, 1, count})).to_vector(); });
}
