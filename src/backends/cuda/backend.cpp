// Finds, opens and probes CUDA devices.
#include "backends/cuda/backend.hpp"

#include <utility>

#include "backends/cuda/api.hpp"
#include "backends/cuda/compiler.hpp"
#include "backends/cuda/cublas.hpp"
#include "backends/cuda/stream.hpp"
#include "backends/gpu/fork.hpp"
#include "backends/gpu/probe.hpp"
#include "jit/text.hpp"

namespace accy::backends {
namespace cuda {
namespace {

using detail::fail;
using detail::text;

const Api& api() {
  refuse_forked_child("cuda");
  static const Api* const opened = new Api(open_api());
  return *opened;
}

/// 13000 for CUDA 13.0.
int driver_version() {
  int version = 0;
  api().check(api().driver_version(&version), "read the driver's version");
  return version;
}

int driver_major() { return driver_version() / 1000; }

int attribute(int device, DeviceAttribute which) {
  int value = 0;
  api().check(api().device_attribute(&value, which, device), "read a device's attributes");
  return value;
}

DeviceProfile probe(int device, int architecture) {
  DeviceProfile profile = typical_profile(architecture);
  char name[256] = {};
  api().check(api().device_name(name, sizeof name - 1, device), "read a device's name");
  profile.identity = name;
  profile.driver = text("CUDA ", driver_major(), '.', driver_version() % 1000 / 10);

  std::size_t memory = 0;
  api().check(api().device_memory(&memory, device), "read a device's memory size");
  profile.limits = {.threads_per_group = attribute(device, DeviceAttribute::threads_per_block),
                    .shared_bytes = attribute(device, DeviceAttribute::shared_bytes_per_block),
                    .allocation_bytes = static_cast<std::int64_t>(memory),
                    .memory_bytes = static_cast<std::int64_t>(memory)};
  profile.compute_units = attribute(device, DeviceAttribute::multiprocessors);
  // The first-level cache and shared memory are one store.
  profile.l1_bytes = attribute(device, DeviceAttribute::shared_bytes_per_multiprocessor);
  profile.last_level_bytes = attribute(device, DeviceAttribute::l2_bytes);
  profile.l2_bytes = profile.last_level_bytes / profile.compute_units;
  return profile;
}

/// One reference to a device's primary context, which takes much memory while there is any.
class RetainedContext : public Context {
 public:
  RetainedContext(const Api& calls, int device) : Context{calls, nullptr}, device_(device) {
    api.check(api.context_retain(&handle, device), "open a device");
  }
  RetainedContext(const RetainedContext&) = delete;
  RetainedContext& operator=(const RetainedContext&) = delete;
  ~RetainedContext() {
    if (!in_forked_child()) api.context_release(device_);
  }

 private:
  int device_;
};

int architecture_of(int device) {
  return 10 * attribute(device, DeviceAttribute::major) + attribute(device, DeviceAttribute::minor);
}

/// The runtime destroys one only when opening it fails, since tensors may outlive `main`.
class Driver final : public jit::Driver {
 public:
  Driver(const Api& calls, int device, Nvrtc nvrtc) : context_(calls, device) {
    const int architecture = architecture_of(device);
    DeviceProfile profile = probe(device, architecture);
    profile.bytes_per_second = measure_bandwidth(*this, profile.last_level_bytes);
    compiler_ = make_compiler(std::move(nvrtc), architecture, std::move(profile), ArtifactFormat::cubin);
  }

  [[nodiscard]] const jit::Compiler& compiler() const override { return *compiler_; }
  std::unique_ptr<jit::Code> load(const jit::Binary& binary) override { return load_code(context_, binary); }
  std::unique_ptr<jit::Code> prepare(const jit::PlainProduct& product) override {
    return prepare_cublas(context_, product);
  }
  std::unique_ptr<jit::Stream> new_stream() override { return create_stream(context_); }

  std::optional<jit::Address> allocate(std::size_t bytes) override {
    const ContextScope scope(context_);
    DevicePointer address = 0;
    const Status status = context_.api.allocate(&address, bytes > 0 ? bytes : 1);
    // A size that no device could have is an invalid value to the driver.
    if (status == Status::out_of_memory || status == Status::invalid_value) return std::nullopt;
    context_.api.check(status, "allocate memory");
    return address;
  }

  void release(jit::Address address, std::size_t /*bytes*/) override { free_memory(context_, address); }

 private:
  RetainedContext context_;
  std::unique_ptr<jit::Compiler> compiler_;
};

class Factory final : public jit::BackendFactory {
 public:
  [[nodiscard]] Backend id() const override { return Backend::cuda; }
  [[nodiscard]] std::string_view name() const override { return "cuda"; }

  int device_count() override {
    int count = 0;
    api().check(api().device_count(&count), "count devices");
    if (count == 0) fail(ErrorCode::device_unavailable, "cuda: the driver sees no GPU; check CUDA_VISIBLE_DEVICES");
    // A device is of no use without a compiler.
    static_cast<void>(Nvrtc(driver_major()));
    return count;
  }

  std::unique_ptr<jit::Driver> open(int ordinal) override {
    if (const int count = device_count(); ordinal < 0 || ordinal >= count) {
      fail(ErrorCode::device_unavailable, "cuda: there is no device ", ordinal, "; the driver sees ", count);
    }
    return open_driver(api(), ordinal);
  }

  std::unique_ptr<jit::Compiler> cross_compiler(Target target) override {
    const int architecture = target.architecture();
    return make_compiler(nvrtc_for(architecture, Nvrtc::newest_major), architecture, typical_profile(architecture),
                         ArtifactFormat::ptx);
  }
};

}  // namespace

std::unique_ptr<jit::Driver> open_driver(const Api& calls, int ordinal) {
  int device = 0;
  calls.check(calls.device_get(&device, ordinal), "find a device");
  return std::make_unique<Driver>(calls, device, nvrtc_for(architecture_of(device), driver_major()));
}

}  // namespace cuda

jit::BackendFactory& cuda_backend() {
  static auto* const factory = new cuda::Factory;
  return *factory;
}

}  // namespace accy::backends
