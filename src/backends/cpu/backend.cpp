// The CPU as a device. Its streams do the work before they return, so every marker is reached from the start.
#include "backends/cpu/backend.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "backends/cpu/blas.hpp"
#include "backends/cpu/compiler.hpp"
#include "backends/cpu/linker.hpp"
#include "backends/cpu/memory.hpp"
#include "backends/cpu/workers.hpp"
#include "jit/process/float_mode.hpp"
#include "jit/text.hpp"

namespace accy::backends {
namespace cpu {
namespace {

using Clock = std::chrono::steady_clock;

std::byte* pointer(jit::Address address) { return reinterpret_cast<std::byte*>(address); }

#ifdef __clang__
// UBSan would look for the type of the entry just before it, where generated code has nothing.
[[clang::no_sanitize("function")]]
#endif
void run_groups(const LinkedCode& code, const std::uint64_t* words, std::int64_t first, std::int64_t end) {
  std::byte* const scratch = code.scratch_bytes > 0 ? thread_scratch(code.scratch_bytes) : nullptr;
  const jit::DefaultFloatMode mode;
  for (std::int64_t group = first; group < end; ++group) code.entry(words, static_cast<std::int32_t>(group), scratch);
}

class Marker final : public jit::Marker {
 public:
  explicit Marker(Clock::time_point time) : time_(time) {}

  bool reached() override { return true; }
  void wait() override {}
  double nanoseconds_since(jit::Marker& earlier) override {
    return std::chrono::duration<double, std::nano>(time_ - static_cast<Marker&>(earlier).time_).count();
  }

 private:
  Clock::time_point time_;
};

class Stream final : public jit::Stream {
 public:
  explicit Stream(int threads) : threads_(threads) {}

  void launch(const jit::Code& code, std::int64_t groups, std::span<const std::uint64_t> words) override {
    if (code.calls_library) return run_blas(code, words);
    const auto& linked = static_cast<const LinkedCode&>(code);
    if (groups == 1) return run_groups(linked, words.data(), 0, 1);
    share_out(groups, threads_,
              [&](std::int64_t first, std::int64_t end) { run_groups(linked, words.data(), first, end); });
  }

  void launch_brief(const jit::Code& code, std::int64_t groups, std::span<const std::uint64_t> words) override {
    run_groups(static_cast<const LinkedCode&>(code), words.data(), 0, groups);
  }

  void upload(jit::Address to, std::span<const std::byte> from) override {
    move(pointer(to), from.data(), from.size());
  }
  void download(std::span<std::byte> to, jit::Address from) override { move(to.data(), pointer(from), to.size()); }
  void copy(jit::Address to, jit::Address from, std::size_t bytes) override { move(pointer(to), pointer(from), bytes); }

  std::shared_ptr<jit::Marker> mark(bool timed) override {
    return timed ? std::make_shared<Marker>(Clock::now()) : untimed_;
  }
  void wait(jit::Marker& /*marker*/) override {}
  void synchronize() override {}

 private:
  void move(std::byte* to, const std::byte* from, std::size_t bytes) const {
    constexpr std::size_t piece = 512 << 10;
    if (bytes == 0) return;
    share_out(static_cast<std::int64_t>((bytes + piece - 1) / piece), threads_,
              [&](std::int64_t first, std::int64_t end) {
                std::memcpy(to + first * piece, from + first * piece, std::min(end * piece, bytes) - first * piece);
              });
  }

  int threads_;
  std::shared_ptr<Marker> untimed_ = std::make_shared<Marker>(Clock::time_point{});
};

class Driver final : public jit::Driver {
 public:
  [[nodiscard]] const jit::Compiler& compiler() const override { return *compiler_; }
  std::unique_ptr<jit::Code> load(const jit::Binary& binary) override { return link(binary); }
  std::unique_ptr<jit::Code> prepare(const jit::PlainProduct& product) override { return prepare_blas(product); }
  std::unique_ptr<jit::Stream> new_stream() override {
    return std::make_unique<Stream>(compiler_->profile().compute_units);
  }

  std::optional<jit::Address> allocate(std::size_t bytes) override {
    // The system would promise more than there is, and end the process when it is used.
    if (bytes > static_cast<std::size_t>(compiler_->profile().limits.allocation_bytes)) return std::nullopt;
    std::byte* const data = cpu::allocate(bytes);
    return data != nullptr ? std::optional(reinterpret_cast<jit::Address>(data)) : std::nullopt;
  }
  void release(jit::Address address, std::size_t bytes) override { cpu::release(pointer(address), bytes); }

 private:
  std::unique_ptr<jit::Compiler> compiler_ = make_compiler(InstructionSet::of_host());
};

class Factory final : public jit::BackendFactory {
 public:
  [[nodiscard]] Backend id() const override { return Backend::cpu; }
  [[nodiscard]] std::string_view name() const override { return "cpu"; }
  int device_count() override { return 1; }
  std::unique_ptr<jit::Driver> open(int ordinal) override {
    if (ordinal != 0) detail::fail(ErrorCode::device_unavailable, "there is no cpu ", ordinal, ": the only one is 0");
    return std::make_unique<Driver>();
  }
  std::unique_ptr<jit::Compiler> cross_compiler(Target /*target*/) override {
    return make_compiler(InstructionSet::of_host());
  }
};

}  // namespace
}  // namespace cpu

jit::BackendFactory& cpu_backend() {
  static auto* const factory = new cpu::Factory;
  return *factory;
}

}  // namespace accy::backends
