// Times a softmax's first call to its end, and then that of another, which finds the compiler loaded.
#include <fstream>

#include <accy/accy.hpp>

#include "measure.hpp"
#include "parts.hpp"
#include "softmax.hpp"

namespace bench {
namespace {

using namespace accy;

constexpr auto first =
    kernel<"softmax(x, y)", Math::fast>([](In<float, 2> x, Out<float, 2> y) { y = softmax(x, axis<-1>); });
constexpr auto second =
    kernel<"softmin(x, y)", Math::fast>([](In<float, 2> x, Out<float, 2> y) { y = softmax(-x, axis<-1>); });

bool nvrtc_is_loaded() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("libnvrtc") != std::string::npos) return true;
  }
  return false;
}

}  // namespace

void first_call(const Device& dev) {
  const auto host = random_values<float>(softmax_rows * softmax_columns, 1);
  const auto x = tensor(dev, host, {softmax_rows, softmax_columns});
  const auto y = empty<float>(dev, x.shape());
  const auto milliseconds = [&](const auto& launch, int sign) {
    dev.synchronize();
    const Stopwatch watch;
    launch(x, y);
    dev.synchronize();
    const double seconds = watch.seconds();
    require_close("softmax", y.to_vector(), expected_softmax(host, sign));
    return 1e3 * seconds;
  };
  const double first_ms = milliseconds(first, 1);
  const double second_ms = milliseconds(second, -1);
  Result result;
  result("first_ms", first_ms)("second_ms", second_ms)("nvrtc_loaded", nvrtc_is_loaded());
  result("compiles", first.stats(dev).compiles + second.stats(dev).compiles);
}

}  // namespace bench
