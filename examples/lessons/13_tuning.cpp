// Lesson 13: preparing and tuning.
//
// Left alone, accy compiles a kernel at its first call, and tries other schedules while it is hot. A service that
// cannot wait, or a team that wants to ship the best schedules, can have both done beforehand.
#include <cstdio>

#include <accy/accy.hpp>

#include "support/check.hpp"
#include "support/stopwatch.hpp"

using namespace accy;

constexpr auto row_softmax =
    kernel<"row_softmax(x, y)">([](In<float, 2> x, Out<float, 2> y) { y = softmax(x, axis<-1>); });

int main() {
  const Device dev = default_device();
  const auto x = empty<float>(dev, {256, 1000}), y = empty<float>(dev, x.shape());
  x.assign(random_normal<float>(1, x.shape()));
  const auto check_rows = [&] { check(eval(max(abs(sum(y, axis<1>) - 1))).item() < 1e-5, "each row sums to 1"); };

  // `prepare` compiles in the background, and gives a future. It builds code for these arguments, and a slower
  // stand-in for any others. After that, no launch of this kernel on this device waits for a compiler.
  const Stopwatch preparing;
  row_softmax.prepare(x, y).get();
  std::printf("Preparing took %.1f ms\n", preparing.seconds() * 1e3);

  const KernelStats before = row_softmax.stats(dev);
  const Stopwatch calling;
  row_softmax(x, y);
  dev.synchronize();
  std::printf("The first call took %.1f ms\n", calling.seconds() * 1e3);
  check(row_softmax.stats(dev).compiles == before.compiles, "the first call compiled nothing");
  check_rows();

  // A schedule is how the work is divided: vector widths, unrolling, threads for a row. `tune` times the candidates on
  // copies of the arguments. The winner goes into `tuning/` in the cache folder, as a small JSON file that can be
  // committed, and later runs start from it.
  y.assign(0);
  const Stopwatch tuning;
  row_softmax.tune(x, y);
  std::printf("Tuning took %.1f ms, and chose:\n\n%s\n", tuning.seconds() * 1e3,
              row_softmax.explain(x, y).text.c_str());
  check(eval(count_nonzero(y)).item() == 0, "tuning leaves the arguments alone");

  // Another schedule may add in another order, and so round differently. `reproducible` gives the same bits on every
  // run: it ignores what was tuned.
  const auto steady = row_softmax.with(Options{.reproducible = true});
  std::printf("Tuned: %.0f us\n", microseconds(dev, [&] { row_softmax(x, y); }));
  check_rows();
  std::printf("Reproducible: %.0f us\n", microseconds(dev, [&] { steady(x, y); }));
  check_rows();
}
