// The registry of this test program, in which each planted back end wraps the CPU's.
#include "judge/planted/registry.hpp"

#include <array>
#include <chrono>
#include <thread>

#include "backends/cpu/backend.hpp"
#include "jit/text.hpp"

namespace accy::testing {
namespace {

enum class Flaw : std::uint8_t { hasty, broken, subtracts, far };

class Compiler final : public jit::Compiler {
 public:
  Compiler(const jit::Compiler& real, Flaw flaw, std::string identity)
      : real_(real), flaw_(flaw), profile_(real.profile()) {
    profile_.identity = std::move(identity);
  }

  [[nodiscard]] const DeviceProfile& profile() const override { return profile_; }
  [[nodiscard]] const kir::Dialect& dialect() const override { return real_.dialect(); }
  [[nodiscard]] ArtifactFormat format() const override { return real_.format(); }
  [[nodiscard]] std::string identity() const override { return real_.identity(); }
  [[nodiscard]] jit::Compiled compile(const kir::Kernel& kernel, const jit::CompileRequest& request) const override {
    kir::Kernel changed = kernel;
    for (kir::Instruction& instruction : changed.code) {
      const bool adds = instruction.kind == kir::Kind::compute && instruction.op == kir::Op::add;
      if (flaw_ == Flaw::subtracts && adds && detail::is_float(instruction.type.element))
        instruction.op = kir::Op::subtract;
    }
    return real_.compile(changed, request);
  }

 private:
  const jit::Compiler& real_;
  Flaw flaw_;
  DeviceProfile profile_;
};

struct Marker final : jit::Marker {
  bool reached() override { return true; }
  void wait() override {}
  double nanoseconds_since(jit::Marker& earlier) override {
    return std::chrono::duration<double, std::nano>(time - static_cast<Marker&>(earlier).time).count() / 100;
  }

  std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
};

class Stream final : public jit::Stream {
 public:
  Stream(std::unique_ptr<jit::Stream> real, Flaw flaw) : real_(std::move(real)), flaw_(flaw) {}

  void launch(const jit::Code& code, std::int64_t groups, std::span<const std::uint64_t> words) override {
    if (flaw_ == Flaw::far && far_is_lost) detail::fail(ErrorCode::device_lost, "the far device is lost");
    if (flaw_ == Flaw::far) ++far_launches;
    if (flaw_ != Flaw::hasty) real_->launch(code, groups, words);
  }
  void upload(jit::Address to, std::span<const std::byte> from) override {
    travel();
    real_->upload(to, from);
  }
  void download(std::span<std::byte> to, jit::Address from) override {
    travel();
    real_->download(to, from);
  }
  void copy(jit::Address to, jit::Address from, std::size_t bytes) override { real_->copy(to, from, bytes); }
  std::shared_ptr<jit::Marker> mark(bool /*timed*/) override { return std::make_shared<Marker>(); }
  void wait(jit::Marker& /*marker*/) override {}
  void synchronize() override {}

 private:
  void travel() const {
    if (flaw_ == Flaw::far) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }

  std::unique_ptr<jit::Stream> real_;
  Flaw flaw_;
};

class Driver final : public jit::Driver {
 public:
  Driver(Flaw flaw, std::string identity) : flaw_(flaw), compiler_(real_->compiler(), flaw, std::move(identity)) {}

  [[nodiscard]] const jit::Compiler& compiler() const override { return compiler_; }
  std::unique_ptr<jit::Code> load(const jit::Binary& binary) override { return real_->load(binary); }
  std::unique_ptr<jit::Stream> new_stream() override { return std::make_unique<Stream>(real_->new_stream(), flaw_); }
  std::optional<jit::Address> allocate(std::size_t bytes) override { return real_->allocate(bytes); }
  void release(jit::Address address, std::size_t bytes) override { real_->release(address, bytes); }

 private:
  std::unique_ptr<jit::Driver> real_ = backends::cpu_backend().open(0);
  Flaw flaw_;
  Compiler compiler_;
};

class Factory final : public jit::BackendFactory {
 public:
  Factory(std::string_view name, Flaw flaw) : name_(name), flaw_(flaw) {}

  [[nodiscard]] Backend id() const override { return Backend::cpu; }
  [[nodiscard]] std::string_view name() const override { return name_; }
  int device_count() override { return flaw_ == Flaw::subtracts ? 2 : 1; }
  std::unique_ptr<jit::Driver> open(int ordinal) override {
    if (flaw_ == Flaw::broken)
      detail::fail(ErrorCode::device_unavailable, "its driver is too old; install a newer one");
    // A name that no report may take for markup.
    return std::make_unique<Driver>(flaw_, detail::text("<i>\"", name_, "\" & ", ordinal, "\x1b\xff"));
  }
  std::unique_ptr<jit::Compiler> cross_compiler(Target target) override {
    return backends::cpu_backend().cross_compiler(target);
  }

 private:
  std::string_view name_;
  Flaw flaw_;
};

}  // namespace
}  // namespace accy::testing

std::span<accy::jit::BackendFactory* const> accy::jit::backends() {
  using testing::Factory;
  using testing::Flaw;
  static const std::array<BackendFactory*, 5> factories{
      &accy::backends::cpu_backend(), new Factory("hasty", Flaw::hasty), new Factory("broken", Flaw::broken),
      new Factory("twin", Flaw::subtracts), new Factory("far", Flaw::far)};
  return factories;
}
