// Runs hand-built kernel IR on every device that the registry can open.
//
//   class Sums : public test::BackendTest {};
//   ACCY_ON_EVERY_BACKEND(Sums);
//   TEST_P(Sums, AddsUp) { ...; run(kernel, groups, input, output, std::int32_t{7}); }
#pragma once

#include <algorithm>
#include <iostream>
#include <memory>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "jit/backend.hpp"
#include "jit/kir/builder.hpp"
#include "jit/text.hpp"

namespace accy::test {

struct OpenDevice {
  std::string name;  ///< Such as `cuda0`.
  jit::Driver* driver = nullptr;

  friend std::ostream& operator<<(std::ostream& out, const OpenDevice& device) { return out << device.name; }
};

/// Opened once and never closed. A back end without a device is reported and left out.
inline const std::vector<OpenDevice>& open_devices() {
  static const auto* const devices = [] {
    auto* found = new std::vector<OpenDevice>;
    for (jit::BackendFactory* factory : jit::backends()) {
      try {
        for (int ordinal = 0; ordinal < factory->device_count(); ++ordinal) {
          found->push_back({detail::text(factory->name(), ordinal), factory->open(ordinal).release()});
        }
      } catch (const Error& error) {
        if (error.code() != ErrorCode::device_unavailable) throw;
        std::cerr << "[  SKIPPED ] " << error.what() << '\n';
      }
    }
    return found;
  }();
  return *devices;
}

inline jit::Compiled compile(const jit::Compiler& compiler, const kir::Kernel& kernel, jit::CompileRequest request) {
  kir::verify(kernel);
  return compiler.compile(kir::lower(kernel, compiler.dialect(), compiler.profile()), request);
}

/// Device memory. Its streams must be done with it before it goes.
class DeviceBuffer {
 public:
  DeviceBuffer(jit::Driver& driver, std::size_t bytes)
      : driver_(driver), bytes_(std::max<std::size_t>(bytes, 1)), address_(driver.allocate(bytes_).value()) {}
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;
  ~DeviceBuffer() { driver_.release(address_, bytes_); }

  [[nodiscard]] jit::Address address() const { return address_; }

 private:
  jit::Driver& driver_;
  std::size_t bytes_;
  jit::Address address_;
};

class BackendTest : public ::testing::TestWithParam<OpenDevice> {
 protected:
  [[nodiscard]] static jit::Driver& driver() { return *GetParam().driver; }
  [[nodiscard]] static const DeviceProfile& profile() { return driver().compiler().profile(); }
  [[nodiscard]] jit::Stream& stream() { return *stream_; }

  /// Verifies, lowers, compiles and loads.
  [[nodiscard]] static std::unique_ptr<jit::Code> load(const kir::Kernel& kernel) {
    const jit::Compiler& compiler = driver().compiler();
    return driver().load(compile(compiler, kernel, {.format = compiler.format()}).binary);
  }

  /// Argument k is word k. A scalar gives its bits. A `std::vector` is copied to the device and gives its address, and
  /// unless it is const it is copied back afterwards.
  template <class... Arguments>
  void run(const kir::Kernel& kernel, std::int64_t groups, Arguments&&... arguments) {
    const auto code = load(kernel);
    Launch launch;
    (bind(launch, arguments), ...);
    launch.words.resize(kernel.argument_words);
    stream().launch(*code, groups, launch.words);
    for (const auto& [host, address] : launch.results) stream().download(host, address);
    stream().synchronize();
  }

 private:
  struct Launch {
    std::vector<std::uint64_t> words;
    std::vector<std::unique_ptr<DeviceBuffer>> buffers;
    std::vector<std::pair<std::span<std::byte>, jit::Address>> results;
  };

  template <class Argument>
  void bind(Launch& launch, Argument& argument) {
    if constexpr (detail::is_element<std::remove_const_t<Argument>>) {
      launch.words.push_back(detail::to_bits(argument));
    } else {
      const std::span host(argument);
      launch.buffers.push_back(std::make_unique<DeviceBuffer>(driver(), host.size_bytes()));
      const jit::Address address = launch.buffers.back()->address();
      launch.words.push_back(address);
      stream().upload(address, std::as_bytes(host));
      if constexpr (!std::is_const_v<Argument>) launch.results.emplace_back(std::as_writable_bytes(host), address);
    }
  }

  std::unique_ptr<jit::Stream> stream_ = driver().new_stream();
};

}  // namespace accy::test

#define ACCY_ON_EVERY_BACKEND(Suite)                                                   \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::ValuesIn(::accy::test::open_devices()), \
                           [](const auto& test) { return test.param.name; })
