// Each kernel is traced as a user's would be, and judged on uniform noise in [-1, 1).
#include "ladder.hpp"

#include <algorithm>

#include <accy/accy.hpp>

#include "judge/judge.hpp"

namespace accy::command {
namespace {

/// Some tens of thousands of elements of each output.
constexpr double reference_steps = 1 << 19;
/// Of attention, whose size is the count of its queries and of its keys.
constexpr std::int64_t heads = 8;
constexpr std::int64_t features = 64;

template <class AnyKernel, class... X>
Judgement judge_on(std::span<const Device> devices, const AnyKernel& kernel, const X&... x) {
  const auto use = [&](const detail::Call& call) { return detail::judge_on(call, devices, reference_steps); };
  return detail::KernelAccess::with_call(kernel, use, x...);
}

/// Three separate stretches of noise, whose first elements make an argument of any shape.
template <class T>
class Noise {
 public:
  explicit Noise(std::int64_t count) {
    const auto noise = trace("noise(seed, x)", [](Scalar<std::uint64_t> seed, Out<T, 1> x) {
      x = tabulate(x.shape(), [&](Index i) {
        constexpr std::uint64_t odd = 0x9e3779b97f4a7c15;
        const auto mixed = (cast<std::uint64_t>(i) * 3 + seed + 1) * odd;
        return cast<T>(cast<float>((mixed ^ (mixed >> 32)) * odd >> 40) * 0x1p-23F - 1);
      });
    });
    for (int seed = 0; seed < 3; ++seed) noise(seed, stretches_.emplace_back(empty<T>(device("cpu"), {count})));
  }

  [[nodiscard]] Tensor<T, 2> matrix(int stretch, std::int64_t rows, std::int64_t columns) const {
    return reshape(slice(stretches_[stretch], axis<0>, 0, rows * columns), {rows, columns});
  }

 private:
  std::vector<Tensor<T, 1>> stretches_;
};

template <class T>
std::vector<Rung> rungs_of(std::int64_t largest) {
  const Noise<T> noise(largest * std::max(largest, heads * features));
  const auto of_one = [&](const auto& kernel) {
    return Rung{
        [=](std::int64_t n, std::span<const Device> on) { return judge_on(on, kernel, noise.matrix(0, n, n)); }};
  };
  const auto of_two = [&](const auto& kernel, int power) {
    return Rung{[=](std::int64_t n, std::span<const Device> on) {
                  return judge_on(on, kernel, noise.matrix(0, n, n), noise.matrix(1, n, n));
                },
                power};
  };
  const auto blur = [](In<T, 2> x) {
    return tabulate(x.shape(), [&](Index i, Index j) {
      const auto at = [&](int down, int right) { return cast<float>(clamped(x)(i + down, j + right)); };
      return cast<T>((at(0, 0) + at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1)) * 0.2F);
    });
  };
  const auto attend =
      trace("attention(q, k, v)", [](In<T, 4> q, In<T, 4> k, In<T, 4> v) { return attention(q, k, v); });
  return {of_two(trace("axpy(x, y)", [](In<T, 2> x, In<T, 2> y) { return x * 3 + y; }), 2),
          of_one(trace("gelu(x)", [](In<T, 2> x) { return gelu_tanh(x); })),
          of_one(trace("transpose(x)", [](In<T, 2> x) { return transpose(x); })),
          of_one(trace("column_sum(x)", [](In<T, 2> x) { return sum(x, axis<0>); })),
          of_one(trace("softmax(x)", [](In<T, 2> x) { return softmax(x); })),
          of_one(trace("layer_norm(x)", [](In<T, 2> x) { return layer_norm(x, 1e-5F); })),
          of_one(trace("row_scan(x)", [](In<T, 2> x) { return cumulative_sum(x, axis<1>); })),
          of_one(trace("blur(x)", blur)),
          of_two(trace("matmul(a, b)", [](In<T, 2> a, In<T, 2> b) { return matmul(a, b); }), 3),
          Rung{[=](std::int64_t n, std::span<const Device> on) {
            const auto part = [&](int stretch) {
              return reshape(noise.matrix(stretch, heads * n, features), {1, heads, n, features});
            };
            return judge_on(on, attend, part(0), part(1), part(2));
          }}};
}

}  // namespace

std::vector<std::string> kernel_names() {
  return {"axpy",       "gelu",     "transpose", "column_sum", "softmax",
          "layer_norm", "row_scan", "blur",      "matmul",     "attention"};
}
std::vector<std::string> dtype_names() { return {"f32", "f16", "bf16"}; }
std::vector<std::string> size_names() { return {"64", "256", "1024", "4096"}; }

std::vector<Rung> rungs(const std::string& dtype, std::int64_t largest) {
  return dtype == "f32" ? rungs_of<float>(largest) : dtype == "f16" ? rungs_of<f16>(largest) : rungs_of<bf16>(largest);
}

}  // namespace accy::command
