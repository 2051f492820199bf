// Times each workload generic, specialized by the JIT, and with its parameter written in the source.
#include <accy/accy.hpp>

#include "parts.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

using namespace accy;

template <class Radius>
constexpr auto moving_sum(const In<float, 1>& x, const Radius& radius) {
  return tabulate(x.shape(), [&](Index i) {
    return fold(0, 2 * radius, x(i - 2 * radius), [&](Index d, auto total) { return total + x(i - d); });
  });
}
constexpr auto filter = kernel<"filter(x, y, radius)", Math::fast>(
    [](In<float, 1> x, Out<float, 1> y, Scalar<std::int64_t> radius) { y = moving_sum(x, radius); });
constexpr auto constant_filter = kernel<"constant_filter(x, y)", Math::fast>(
    [](In<float, 1> x, Out<float, 1> y) { y = moving_sum(x, FilterRadius::usual); });

constexpr auto power =
    kernel<"power(x, y, p)", Math::fast>([](In<float, 1> x, Out<float, 1> y, Scalar<float> p) { y = pow(x, p); });
constexpr auto constant_power =
    kernel<"constant_power(x, y)", Math::fast>([](In<float, 1> x, Out<float, 1> y) { y = pow(x, Exponent::usual); });

constexpr auto bucket = kernel<"bucket(x, y, width)">(
    [](In<std::int32_t, 1> x, Out<std::int32_t, 1> y, Scalar<std::int32_t> width) { y = x / width + x % width; });
constexpr auto constant_bucket = kernel<"constant_bucket(x, y)">(
    [](In<std::int32_t, 1> x, Out<std::int32_t, 1> y) { y = x / Divisor::usual + x % Divisor::usual; });

template <auto Shape>
constexpr auto normalize = kernel<"normalize(x, y)", Math::fast>(
    [](In<float, Shape> x, Out<float, Shape> y) { y = x * rsqrt(sum(x * x, axis<1>, keepdims)); });

template <auto Shape>
constexpr auto multiply =
    kernel<"multiply(a, b, c)", Math::fast>([](In<float, Shape> a, In<float, Shape> b, Out<float, Shape> c) {
      c = sum(expand_dims(a, axis<3>) * expand_dims(b, axis<1>), axis<2>);
    });

/// Launches as an application would until the JIT has settled. Gives the seconds until the first specialized launch,
/// or a negative number if none came.
template <class Kernel>
double warm_up(const Device& dev, const Kernel& kernel, const Action& launch) {
  constexpr double patience_seconds = 3;
  const auto launch_many = [&](int count) {
    for (int k = 0; k < count; ++k) launch();
    dev.synchronize();
  };
  const Stopwatch watch;
  while (kernel.stats(dev).specialized_launches == 0) {
    if (watch.seconds() > patience_seconds) return -1;
    launch_many(16);
  }
  const double seconds = watch.seconds();
  for (int round = 0; round < 2; ++round) {
    wait_for_jit();
    launch_many(200);
  }
  wait_for_jit();
  return seconds;
}

/// `call` launches a kernel that it is given; `constant` launches its own.
template <class Workload, class Output, class Kernel, class Call>
void compare(const Problem<Workload>& problem, const Output& out, const Kernel& kernel, Call call,
             const Action& constant) {
  const Device dev = out.device();
  const auto generic = kernel.with({.specialize = false});
  const std::vector<Action> sides{[&] { call(generic); }, [&] { call(kernel); }, constant};
  const auto check = [&](const Action& side) {
    out.copy_from(std::vector<typename Workload::Element>(problem.elements));
    side();
    problem.check(out.to_vector());
  };
  check(sides[0]);
  check(sides[2]);
  const double warm_seconds = warm_up(dev, kernel, sides[1]);
  check(sides[1]);
  const auto times = nanoseconds_of(sides, [&] { dev.synchronize(); });
  const auto shape = out.shape();
  Result result;
  result("workload", Workload::name)("shape", std::vector(shape.begin(), shape.end()));
  result("generic_ns", times[0])("specialized_ns", times[1])("constant_ns", times[2]);
  result("specialized_after_s", warm_seconds)("compiles", kernel.stats(dev).compiles);
}

template <class Workload, class Kernel, class Constant>
void compare_scalar(const Device& dev, int size, const Kernel& kernel, const Constant& constant) {
  const Problem<Workload> problem(size);
  const auto x = tensor(dev, problem.first);
  const auto y = empty<typename Workload::Element>(dev, x.shape());
  const auto fixed = constant.with({.specialize = false});
  compare(problem, y, kernel, [&](const auto& launch) { launch(x, y, Workload::usual); }, [&] { fixed(x, y); });
}

void compare_tiny_extent(const Device& dev, int size) {
  const Problem<TinyExtent> problem(size);
  const auto x = tensor(dev, problem.first, {problem.blocks, TinyExtent::usual});
  const auto y = empty<float>(dev, x.shape());
  const auto fixed = normalize<dims<dyn, TinyExtent::usual>>.with({.specialize = false});
  compare(problem, y, normalize<2>, [&](const auto& launch) { launch(x, y); }, [&] { fixed(x, y); });
}

void compare_small_matrices(const Device& dev, int size) {
  constexpr int n = SmallMatrices::usual;
  const Problem<SmallMatrices> problem(size);
  const auto a = tensor(dev, problem.first, {problem.blocks, n, n});
  const auto b = tensor(dev, problem.second, {problem.blocks, n, n});
  const auto c = empty<float>(dev, a.shape());
  const auto fixed = multiply<dims<dyn, n, n>>.with({.specialize = false});
  compare(problem, c, multiply<3>, [&](const auto& launch) { launch(a, b, c); }, [&] { fixed(a, b, c); });
}

}  // namespace

void specialization(const Device& dev, int size) {
  compare_scalar<FilterRadius>(dev, size, filter, constant_filter);
  compare_scalar<Exponent>(dev, size, power, constant_power);
  compare_scalar<Divisor>(dev, size, bucket, constant_bucket);
  compare_tiny_extent(dev, size);
  compare_small_matrices(dev, size);
}

}  // namespace bench
