// Replays the traffic of a service that scores rows of integer keys, with six kernels to a request.
#include <unistd.h>

#include <array>
#include <fstream>

#include <accy/accy.hpp>

#include "measure.hpp"
#include "parts.hpp"

namespace bench {
namespace {

using namespace accy;

constexpr float epsilon = 1e-5F;
constexpr int widest = 24;

constexpr auto decode = kernel<"decode(keys, levels, y)", Math::fast>(
    [](In<std::int32_t, 2> keys, Scalar<std::int32_t> levels, Out<float, 2> y) {
      y = cast<float>(abs(keys / levels % levels) + 1) / cast<float>(levels);
    });
constexpr auto curve = kernel<"curve(x, exponent, y)", Math::fast>(
    [](In<float, 2> x, Scalar<float> exponent, Out<float, 2> y) { y = pow(x, exponent); });
constexpr auto normalize = kernel<"normalize(x, weights, y)", Math::fast>(
    [](In<float, 2> x, In<float, 1> weights, Out<float, 2> y) { y = rms_norm(x, epsilon) * weights; });
constexpr auto activate = kernel<"activate(x, y)", Math::fast>([](In<float, 2> x, Out<float, 2> y) { y = silu(x); });
constexpr auto attend =
    kernel<"attend(x, y)", Math::fast>([](In<float, 2> x, Out<float, 2> y) { y = softmax(x, axis<1>); });
constexpr auto score = kernel<"score(x, weights, y)", Math::fast>(
    [](In<float, 2> x, In<float, 1> weights, Out<float, 1> y) { y = sum(x * weights, axis<1>); });
constexpr int cycle_length = 6;

struct Request {
  int rows;
  int width;
  std::int32_t levels;
  float exponent;
};

/// Three shapes make 60, 25 and 12% of the requests, and the other 3% are random. A regime has its own shapes and
/// scalars.
class Traffic {
 public:
  explicit Traffic(int size) : size_(size) {}

  Request next(bool second_regime) {
    const auto draw = static_cast<int>(bits_() % 100);
    const int kind = draw < 60 ? 0 : draw < 85 ? 1 : draw < 97 ? 2 : 3;
    const std::array widths = second_regime ? std::array{6, 2, 12} : std::array{4, 3, 8};
    const int width = kind < 3 ? widths[kind] : 2 + static_cast<int>(bits_() % (widest - 1));
    const int elements = kind < 3 ? size_ - size_ / 4 * kind : size_ - static_cast<int>(bits_() % (size_ / 2));
    return {std::max(elements / width, 1), width, second_regime ? 100 : 13, second_regime ? 0.5F : 2};
  }

 private:
  int size_;
  std::mt19937 bits_{3};
};

class Service {
 public:
  /// Prepares its kernels, as a service would before it takes requests.
  Service(const Device& dev, int size, bool specialize)
      : dev_(dev),
        options_{.specialize = specialize},
        host_keys_(random_values<std::int32_t>(size, 1)),
        host_weights_(random_values<float>(widest, 2)),
        keys_(tensor(dev, host_keys_)),
        weights_(tensor(dev, host_weights_)),
        front_(empty<float>(dev, {size})),
        back_(empty<float>(dev, {size})) {
    for_each_step(Traffic(size).next(false), [](const auto& step, const auto&... x) { step.prepare(x...).get(); });
  }

  void start(const Request& request) const {
    for_each_step(request, [](const auto& step, const auto&... x) { step(x...); });
  }

  /// Checks the first and last scores of the latest request.
  void check(const Request& request) const {
    for (const int row : {0, request.rows - 1}) {
      const auto got = slice(back_, axis<0>, row, row + 1).to_vector();
      require_close("the service", got, std::vector{expected_score(request, row)});
    }
  }

  void add_counters(Result& result) const {
    const std::array all{decode.stats(dev_),   curve.stats(dev_),  normalize.stats(dev_),
                         activate.stats(dev_), attend.stats(dev_), score.stats(dev_)};
    for (const auto& [name, counter] : {std::pair{"launches", &KernelStats::launches},
                                        {"specialized_launches", &KernelStats::specialized_launches},
                                        {"compiles", &KernelStats::compiles},
                                        {"disk_hits", &KernelStats::disk_hits},
                                        {"prefetches", &KernelStats::prefetches},
                                        {"variants", &KernelStats::variants}}) {
      std::uint64_t total = 0;
      for (const KernelStats& stats : all) total += stats.*counter;
      result(name, total);
    }
  }

 private:
  template <class Visit>
  void for_each_step(const Request& request, Visit visit) const {
    const auto rows = [&](const auto& flat) {
      return reshape(slice(flat, axis<0>, 0, request.rows * request.width), {request.rows, request.width});
    };
    const auto front = rows(front_);
    const auto back = rows(back_);
    const auto weights = slice(weights_, axis<0>, 0, request.width);
    visit(decode.with(options_), rows(keys_), request.levels, front);
    visit(curve.with(options_), front, request.exponent, back);
    visit(normalize.with(options_), back, weights, front);
    visit(activate.with(options_), front, back);
    visit(attend.with(options_), back, front);
    visit(score.with(options_), front, weights, slice(back_, axis<0>, 0, request.rows));
  }

  [[nodiscard]] double expected_score(const Request& request, int row) const {
    std::vector<double> curved(request.width);
    double mean_square = 0;
    for (int k = 0; k < request.width; ++k) {
      const int level = std::abs(host_keys_[row * request.width + k] / request.levels % request.levels) + 1;
      curved[k] = std::pow(double(level) / request.levels, request.exponent);
      mean_square += curved[k] * curved[k] / request.width;
    }
    double total = 0;
    double weighted = 0;
    for (int k = 0; k < request.width; ++k) {
      const double x = curved[k] / std::sqrt(mean_square + epsilon) * host_weights_[k];
      const double attention = std::exp(x / (1 + std::exp(-x)));
      total += attention;
      weighted += attention * host_weights_[k];
    }
    return weighted / total;
  }

  Device dev_;
  Options options_;
  std::vector<std::int32_t> host_keys_;
  std::vector<float> host_weights_;
  Tensor<std::int32_t, 1> keys_;
  Tensor<float, 1> weights_, front_, back_;
};

double resident_mebibytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * double(sysconf(_SC_PAGESIZE)) / (1 << 20);
}

}  // namespace

void replay(const Device& dev, int size, double seconds, bool specialize) {
  const Service service(dev, size, specialize);
  Traffic traffic(size);
  std::vector<double> starts;
  std::vector<double> latencies;
  for (const Stopwatch clock; clock.seconds() < seconds;) {
    starts.push_back(clock.seconds());
    const Request request = traffic.next(starts.back() >= seconds / 2);
    const Stopwatch watch;
    service.start(request);
    dev.synchronize();
    latencies.push_back(1e6 * watch.seconds());
    if (latencies.size() % 64 == 1) service.check(request);
  }
  Result result;
  service.add_counters(result("start_s", starts)("latency_us", latencies));
}

void memory(const Device& dev, int launches) {
  constexpr int size = 512;
  constexpr int periods = 20;
  const Service service(dev, size, true);
  Traffic traffic(size);
  std::vector<double> resident;
  for (int period = 0; period < periods; ++period) {
    Request request{};
    for (int done = 0; done <= launches / periods; done += cycle_length) {
      request = traffic.next(period >= periods / 2);
      service.start(request);
    }
    service.check(request);
    resident.push_back(resident_mebibytes());
  }
  Result result;
  result("device", dev.profile().identity)("emulated", dev.profile().emulated);
  service.add_counters(result("resident_mib", resident));
}

}  // namespace bench
