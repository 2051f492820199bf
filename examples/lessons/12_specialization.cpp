// Lesson 12: watching the JIT specialize.
//
// A kernel's first code is generic: its extents and scalars are arguments. accy then watches the launches. When a value
// stays the same for long enough, it compiles that value in, in the background, and times the new code on real
// launches. The application does nothing for this. Run with ACCY_LOG=1 to read each decision.
#include <cstdio>
#include <string>
#include <vector>

#include <accy/accy.hpp>

#include "support/check.hpp"
#include "support/stopwatch.hpp"

using namespace accy;

// Dividing by a variable is slow. Dividing by a constant is a multiplication and a shift.
constexpr auto bucket = kernel<"bucket(keys, width, out)">(
    [](In<int, 1> keys, Scalar<int> width, Out<int, 1> out) { out = keys / width + keys % width; });

int main() {
  const Device dev = default_device();
  std::vector<int> host(1 << 19);
  for (std::size_t k = 0; k < host.size(); ++k) host[k] = static_cast<int>(k) * 2039 - 500'000'000;
  const auto keys = tensor(dev, host), out = empty<int>(dev, keys.shape());

  const auto report = [&](const char* moment, int width) {
    const double time = microseconds(dev, [&] { bucket(keys, width, out); });
    const KernelStats stats = bucket.stats(dev);
    std::printf("%-26s %7.0f %9lu %12lu %13lu\n", moment, time, stats.launches, stats.specialized_launches,
                stats.guard_misses);
    const std::vector<int> got = out.to_vector();
    for (std::size_t k = 0; k < host.size(); ++k) check(got[k] == host[k] / width + host[k] % width, moment);
  };

  std::printf("%-26s %7s %9s %12s %13s\n", dev.name().c_str(), "us", "launches", "specialized", "guard misses");
  // What paid off is remembered in the cache folder, so a second run may be quick from the start.
  report("At first, with width 7", 7);

  const Stopwatch watch;
  while (bucket.stats(dev).specialized_launches < 200 && watch.seconds() < 5) {
    bucket(keys, 7, out);
    dev.synchronize();
  }
  wait_for_jit();
  report("Once it is hot", 7);
  const std::string hot = bucket.explain(keys, 7, out).text;

  // Specialized code has a guard, which each launch checks. With another width the generic code runs, and is right.
  report("With width -13", -13);
  report("With width 7 again", 7);
  std::printf("\n%s\n", hot.c_str());

  // A GPU divides so quickly that new code may not be worth building, or may lose its trial.
  check(bucket.stats(dev).specialized_launches > 0 || dev.backend() != Backend::cpu, "a hot kernel is specialized");
}
