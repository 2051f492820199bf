// Lesson 8: scans.
//
// A running total looks as if each element had to wait for the one before. But if the operation is associative, pieces
// of the array can be worked on at once and joined afterwards, and accy does that for any such operation.
#include <algorithm>
#include <tuple>
#include <vector>

#include <accy/accy.hpp>

#include "support/check.hpp"
#include "support/draw.hpp"

using namespace accy;

// What goes into a scan, and what is made of its result, fuse with it.
constexpr auto walk = kernel<"walk(prices)">(
    [](Out<float, 1> prices) { prices = 100 + cumulative_sum(random_normal<float>(4, prices.shape()), axis<0>); });

// `scan` takes the operation, and the value that it leaves unchanged. This is how far a price is below its record.
constexpr auto drawdown = kernel<"drawdown(prices)">([](In<float, 1> prices) {
  return scan(prices, axis<0>, 0, [](auto a, auto b) { return maximum(a, b); }) - prices;
});

// Many loops are scans in disguise. The step y -> a * y + b, followed by another, is again such a step. So a scan
// over the pairs (a, b) gives every term of
// y[k] = a[k] * y[k - 1] + b[k]
constexpr auto recurrence = kernel<"recurrence(a, b)">([](In<float, 1> a, In<float, 1> b) {
  const auto then = [](auto a1, auto b1, auto a2, auto b2) { return std::tuple{a1 * a2, b1 * a2 + b2}; };
  return std::get<1>(scan(std::tuple{a, b}, axis<0>, std::tuple{1, 0}, then));
});

// A moving average is such a recurrence.
constexpr auto smooth = kernel<"smooth(prices, share)">([](In<float, 1> prices, Scalar<float> share) {
  return prices(0) + recurrence(broadcast_to(1 - share, prices.shape()), share * (prices - prices(0)));
});

int main() {
  const auto prices = empty<float>(default_device(), {720});
  walk(prices);
  const auto below_record = drawdown(prices), average = smooth(prices, 0.02f);

  const auto every_tenth = [](const Tensor<float, 1>& days) { return slice(days, axis<0>, 0, days.size(), 10); };
  chart("A random walk", every_tenth(prices));
  chart("Its moving average", every_tenth(average));
  chart("How far it is below its record", every_tenth(below_record));

  const std::vector<float> given = prices.to_vector(), losses = below_record.to_vector(), means = average.to_vector();
  float record = 0;
  double mean = given[0];
  for (std::size_t k = 0; k < given.size(); ++k) {
    record = std::max(record, given[k]);
    mean += 0.02 * (given[k] - mean);
    check(losses[k] == record - given[k], "the running maximum is that of a plain loop");
    check(close_to(means[k], mean), "the average is that of a plain loop");
  }
}
