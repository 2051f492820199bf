// Runs a program on a GPU under a schedule of the test's choosing, and on the CPU for comparison.
//
// These cases are too large for the interpreter. The CPU's skeletons share no loop with the GPU's, and other tests
// compare them with the interpreter.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "jit/text.hpp"
#include "runtime/launch/executable.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"
#include "support/programs.hpp"
#include "support/seeds.hpp"

namespace accy::testing {

class Chooser {
 public:
  explicit Chooser(std::uint32_t seed) : engine_(seed) {}

  int between(int least, int most) { return least + static_cast<int>(engine_() % (most - least + 1)); }
  bool one_in(int chances) { return between(1, chances) == 1; }
  template <class T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[engine_() % options.size()];
  }

 private:
  std::mt19937 engine_;
};

/// A buffer with all of the memory around and between its elements.
struct Operand {
  struct Placement {
    std::vector<int> order{};  ///< The axes from the innermost out; by rows if empty.
    int multiple = 1;          ///< Each stride above 1 is a multiple of this.
    int offset = 0;
  };

  Operand(DType dtype, std::vector<std::int64_t> extents, Placement placement, const std::function<double()>& draw)
      : dtype(dtype), shape(std::move(extents)), strides(shape.size()), offset(placement.offset) {
    if (placement.order.empty()) {
      placement.order.resize(shape.size());
      std::iota(placement.order.rbegin(), placement.order.rend(), 0);
    }
    std::int64_t stride = 1;
    for (const int axis : placement.order) {
      strides[axis] = stride;
      stride = jit::round_up(stride * shape[axis], placement.multiple);
    }
    const std::size_t size = detail::size_of(dtype);
    bytes.resize((offset + stride + 64) * size);
    for (std::size_t at = 0; at < bytes.size(); at += size) {
      const detail::Bits bits = detail::is_float(dtype) ? detail::float_bits(dtype, draw())
                                                        : detail::integer_bits(dtype, static_cast<int>(draw()));
      std::memcpy(&bytes[at], &bits, size);
    }
  }

  [[nodiscard]] std::vector<double> values() const {
    const std::size_t size = detail::size_of(dtype);
    std::vector<double> all(bytes.size() / size);
    for (std::size_t k = 0; k < all.size(); ++k) {
      detail::Bits bits = 0;
      std::memcpy(&bits, &bytes[k * size], size);
      all[k] = detail::is_float(dtype) ? detail::float_value(dtype, bits) : static_cast<double>(bits);
    }
    return all;
  }

  DType dtype;
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
  std::int64_t offset;
  std::vector<std::byte> bytes;
};

/// A program with its operands on a device. It writes only the last of them.
class Staged {
 public:
  Staged(const jit::Program& program, const std::vector<Operand>& operands, const Device& device,
         std::vector<detail::Bits> scalars = {})
      : operands_(operands),
        scalars_(std::move(scalars)),
        device_(detail::state_of(device)),
        kernel_(detail::share_kernel(program.view(), {})) {
    for (const Operand& operand : operands) {
      const auto& storage = storages_.emplace_back(allocate(device_.default_queue(), operand.bytes.size()));
      device_.default_queue().stream().upload(storage->address(), operand.bytes);
      buffers_.push_back({storage->address() + operand.offset * detail::size_of(operand.dtype), operand.shape.data(),
                          operand.strides.data(), storage.get()});
    }
  }

  /// All the memory of the last operand.
  std::vector<double> run(const jit::ScheduleContext& context) {
    detail::DeviceKernel& part = kernel_->on(device_);
    const jit::Arguments arguments = arguments_of(call());
    const jit::Plan plan = plan_for(part.form(), context);
    const auto variant = part.variant({part.form(), arguments, detail::options_or_default(nullptr)}, plan, "a test");
    detail::Executable(kernel_->signature, plan, variant).run(call(), device_.default_queue());
    Operand result = operands_.back();
    device_.default_queue().stream().download(result.bytes, storages_.back()->address());
    return result.values();
  }

  /// The code of the last launch for a target that need not be present, planned with this tuning.
  std::string emit(Target target, const jit::Tuning& tuning = {}) {
    const auto all = jit::backends();
    const auto compiler = (*std::ranges::find(all, target.backend(), &jit::BackendFactory::id))->cross_compiler(target);
    return compile_for(*compiler, tuning).back().artifact.code;
  }

  /// The code of every launch.
  std::vector<jit::Binary> compile_for(const jit::Compiler& compiler, const jit::Tuning& tuning = {}) {
    const detail::Form form(*kernel_, compiler);
    const jit::Arguments arguments = arguments_of(call());
    const jit::Plan plan = plan_for(form, {.profile = compiler.profile(), .tuning = tuning});
    const detail::Recipe recipe{form, arguments, detail::options_or_default(nullptr)};
    jit::Dump dump(kernel_->signature.name, "emit");
    std::map<std::string, jit::Binary> built;
    std::vector<jit::Binary> binaries;
    for (const jit::PlanStep& step : plan.steps) {
      if (!built.contains(step.key)) built[step.key] = compile(step.blueprint, compiler, recipe.attributes(), dump);
      binaries.push_back(built[step.key]);
    }
    return binaries;
  }

  // Of the latest plan.
  std::string account;
  std::int64_t temporary_bytes = 0;

 private:
  detail::Call call() { return {.kernel = kernel_.get(), .buffers = buffers_, .scalars = scalars_}; }

  jit::Plan plan_for(const detail::Form& form, const jit::ScheduleContext& context) {
    jit::Dump silent;
    jit::Plan plan = make_plan(form.written, form.extraction->program, arguments_of(call()), context, silent, &account);
    temporary_bytes = plan.temporary_bytes;
    return plan;
  }

  const std::vector<Operand>& operands_;
  std::vector<detail::Bits> scalars_;
  detail::DeviceState& device_;
  std::shared_ptr<detail::KernelState> kernel_;
  std::vector<detail::StorageHandle> storages_;
  std::vector<detail::BufferRef> buffers_;
};

inline std::vector<double> on_cpu(const jit::Program& program, const std::vector<Operand>& operands) {
  const Device cpu = device("cpu");
  return Staged(program, operands, cpu).run({.profile = cpu.profile()});
}

/// The first `count` seeds, or those that ACCY_TEST_SEEDS=FIRST:COUNT names.
inline void for_seeds(std::uint32_t count, const std::function<void(std::uint32_t)>& body) {
  for (const std::uint32_t seed : seeds(count)) {
    SCOPED_TRACE(detail::text("seed ", seed));
    body(seed);
  }
}

inline ::testing::AssertionResult mentions(std::string_view text, std::string_view words) {
  if (text.find(words) != std::string_view::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "no \"" << words << "\" in: " << text.substr(0, 2000);
}

/// Skips its tests where NVRTC is missing, unless ACCY_TEST_REQUIRE names it.
class CudaCodeTest : public ::testing::Test {
 protected:
  void SetUp() override {
    try {
      const auto all = jit::backends();
      EXPECT_NE((*std::ranges::find(all, Backend::cuda, &jit::BackendFactory::id))->cross_compiler(Target::cuda(90)),
                nullptr);
    } catch (const Error& error) {
      const char* required = std::getenv("ACCY_TEST_REQUIRE");
      if (required != nullptr && mentions(required, "nvrtc")) throw;
      GTEST_SKIP() << error.what();
    }
  }
};

}  // namespace accy::testing

#define ACCY_ON_EVERY_GPU(Suite)                                         \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values("cuda", "vulkan"), \
                           [](const auto& backend) { return std::string(backend.param); })
