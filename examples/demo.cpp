// Runs one softmax kernel on every device, checks it, and prints its speed.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include <accy/accy.hpp>

using namespace accy;

constexpr auto row_softmax = kernel<"row_softmax(x, y)">([](In<float, 2> x, Out<float, 2> y) {
  auto e = exp(x - max(x, axis<-1>, keepdims));
  y = e / sum(e, axis<-1>, keepdims);
});

namespace {

constexpr std::size_t columns = 4096;

bool is_softmax(const std::vector<float>& y, const std::vector<float>& x) {
  for (std::size_t row = 0; row < x.size(); row += columns) {
    double total = 0;
    for (std::size_t k = row; k < row + columns; ++k) total += std::exp(double{x[k]});
    for (std::size_t k = row; k < row + columns; ++k) {
      if (!(std::abs(y[k] * total / std::exp(double{x[k]}) - 1) < 1e-5)) return false;
    }
  }
  return true;
}

/// Seconds for each of `count` launches.
double time_launches(const Tensor<float, 2>& x, const Tensor<float, 2>& y, int count) {
  x.device().synchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int launch = 0; launch < count; ++launch) row_softmax(x, y);
  x.device().synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / count;
}

bool demonstrate(const Device& dev) {
  const bool emulated = dev.profile().emulated;
  const std::size_t rows = emulated ? 64 : 4096;
  std::vector<float> data(rows * columns);
  std::mt19937 engine(1);
  for (float& value : data) value = std::uniform_real_distribution<float>(-4, 4)(engine);

  const auto x = tensor(dev, data, {rows, columns});
  const auto y = empty<float>(dev, x.shape());
  const double first = time_launches(x, y, 1);
  const bool right = is_softmax(y.to_vector(), data);
  const double warm = time_launches(x, y, std::clamp(static_cast<int>(0.2 / time_launches(x, y, 1)), 1, 1000));

  std::printf("%s: %s%s\n", dev.name().c_str(), dev.profile().identity.c_str(),
              emulated ? ", emulated on the CPU" : "");
  std::printf("  softmax of %zu x %zu is %s: %.0f us a call, %.1f GB/s; the first call took %.0f ms\n", rows, columns,
              right ? "right" : "WRONG", warm * 1e6, 2 * sizeof(float) * data.size() / warm / 1e9, first * 1e3);
  return right;
}

}  // namespace

int main() {
  bool all_right = true;
  for (const Device& dev : devices()) all_right &= demonstrate(dev);
  for (const char* name : {"cuda", "vulkan"}) {
    try {
      device(name);
    } catch (const Error& error) {
      std::printf("%s: skipped\n  %s\n", name, error.what());
    }
  }
  return all_right ? 0 : 1;
}
