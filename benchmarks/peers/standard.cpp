// The peer of the standard library's parallel algorithms, which run on oneTBB.
#include <tbb/global_control.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <execution>
#include <numeric>

#include "harness/harness.hpp"

namespace bench {
namespace {

using std::execution::par_unseq;

void scan(const Case& which, const Buffers& buffers) {
  std::inclusive_scan(par_unseq, buffers[0], buffers[0] + which.columns(), buffers[1], std::plus<float>(), 0.F);
}

void fused_scan(const Case& which, const Buffers& buffers) {
  float* end = std::transform_inclusive_scan(
      par_unseq, buffers[0], buffers[0] + which.columns(), buffers[1], std::plus<float>(),
      [](float x) { return x * x * x; }, 0.F);
  std::transform(par_unseq, buffers[1], end, buffers[1], [](float total) { return 0.5F * std::abs(total); });
}

void sort(const Case& which, const Buffers& buffers) {
  auto* sorted = integers<std::uint32_t>(buffers[1]);
  std::sort(par_unseq, sorted, std::copy_n(par_unseq, integers<std::uint32_t>(buffers[0]), which.columns(), sorted));
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  const char* threads = std::getenv("OMP_NUM_THREADS");
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism,
                                  threads != nullptr ? std::stoul(threads) : 1024);
  Machine host;
  serve(host, {{"scan", direct(scan)}, {"fused_scan", direct(fused_scan)}, {"sort", direct(sort)}});
}
