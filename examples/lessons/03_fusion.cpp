// Lesson 3: fusion.
//
// Arithmetic is cheap and memory is slow. An array library that runs one operation at a time writes every intermediate
// result and reads it back. accy sees the whole expression, and makes one pass.
#include <cstdio>

#include <accy/accy.hpp>

#include "support/check.hpp"
#include "support/stopwatch.hpp"

using namespace accy;

// Fusion does not stop at reductions. A row's maximum and sum are found while the row is still in registers or cache.
constexpr auto row_softmax = kernel<"row_softmax(x, y)">([](In<float, 2> x, Out<float, 2> y) {
  auto e = exp(x - max(x, axis<-1>, keepdims));
  y = e / sum(e, axis<-1>, keepdims);
});

// Nor does it stop at calls: a kernel that another calls is inlined.
constexpr auto warm_softmax = kernel<"warm_softmax(x, temperature, y)">(
    [](In<float, 2> x, Scalar<float> temperature, Out<float, 2> y) { row_softmax(x / temperature, y); });

int main() {
  const Device dev = default_device();
  const auto x = empty<float>(dev, {2048, 1024});
  const auto y = empty<float>(dev, x.shape());
  x.assign(random_normal<float>(1, x.shape()));

  // Operators on tensors compute nothing: they build an expression, which `eval` or `assign` then runs as one kernel.
  // So each `eval` here is one pass over memory.
  Tensor<float, 2> stepwise;
  const double separate = microseconds(dev, [&] {
    const auto shifted = eval(x - eval(max(x, axis<-1>, keepdims)));
    const auto e = eval(exp(shifted));
    stepwise = eval(e / eval(sum(e, axis<-1>, keepdims)));
  });
  const double fused = microseconds(dev, [&] { row_softmax(x, y); });
  std::printf("Softmax on %s\n  in five steps  %8.0f us\n  fused          %8.0f us\n", dev.name().c_str(), separate,
              fused);
  check(eval(max(abs(y - stepwise))).item() < 1e-6, "both ways give the same result");

  // `explain` tells what a call would do, without running it.
  const Explanation plan = warm_softmax.explain(x, 2.f, y);
  std::printf("\n%s\n", plan.text.c_str());
  check(plan.launch_count == 1 && plan.temporary_bytes == 0, "one launch, and nothing stored in between");
}
