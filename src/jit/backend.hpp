// The interface that a back end implements. Back ends see kernel IR and nothing above it.
//
// Every member may be called from any thread, and reports failure as an `Error`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <accy/runtime/profile.hpp>

#include "jit/kir/kernel.hpp"
#include "jit/kir/lower.hpp"
#include "jit/plain_product.hpp"

namespace accy::jit {

/// Where a kernel finds device memory. Arithmetic on it is valid within one allocation.
using Address = std::uintptr_t;

/// A kernel ready to load: all that a later process needs, with no compiler.
struct Binary {
  Artifact artifact;
  std::string entry;
  int threads = 1;
  std::uint32_t argument_words = 0;
  std::int64_t shared_bytes = 0;
  std::vector<kir::TileMap> tile_maps{};
};

struct Compiled {
  Binary binary;
  /// What the emitter wrote, for people: LLVM IR, CUDA C++ or SPIR-V assembly. Empty unless asked for.
  std::string listing;
};

struct CompileRequest {
  ArtifactFormat format = ArtifactFormat::object;
  bool with_listing = false;
};

/// Turns kernel IR into code for one profile. It needs no device.
class Compiler {
 public:
  virtual ~Compiler() = default;

  [[nodiscard]] virtual const DeviceProfile& profile() const = 0;
  [[nodiscard]] virtual const kir::Dialect& dialect() const = 0;
  /// What `Driver::load` takes, or for a compiler without a device, what `emit` gives.
  [[nodiscard]] virtual ArtifactFormat format() const = 0;
  /// Everything beside the kernel that can change the code, such as versions and CPU features. Loads no compiler.
  [[nodiscard]] virtual std::string identity() const = 0;
  /// `kernel` has been lowered to the dialect.
  [[nodiscard]] virtual Compiled compile(const kir::Kernel& kernel, const CompileRequest& request) const = 0;
  /// Opens the vendor's library of products for such devices. Null if there is none.
  [[nodiscard]] virtual const VendorLibrary* vendor_library() const { return nullptr; }
};

/// A loaded kernel. Whoever destroys it has made sure that no stream still runs it.
class Code {
 public:
  explicit Code(bool calls_library = false) : calls_library(calls_library) {}
  virtual ~Code() = default;

  const bool calls_library;  ///< It comes from `Driver::prepare`.
};

/// A point in a stream's work. It may outlive the stream.
class Marker {
 public:
  virtual ~Marker() = default;

  [[nodiscard]] virtual bool reached() = 0;
  virtual void wait() = 0;
  /// The device's clock here, less its clock at `earlier`. Both are timed markers of one stream, and reached.
  [[nodiscard]] virtual double nanoseconds_since(Marker& earlier) = 0;
};

/// Memory that a launch may read, or write.
struct Touch {
  Address begin = 0;
  Address end = 0;
  bool writes = false;
};

/// Runs work in order, each piece seeing the writes of those before it. Work that has been given is started without
/// any further call. The CPU's streams return when the work is done.
class Stream {
 public:
  explicit Stream(bool overlaps_launches = false) : overlaps_launches(overlaps_launches) {}
  virtual ~Stream() = default;

  const bool overlaps_launches;  ///< Whether it gains from `launch_touching`.

  /// Runs 1 to 2^31 - 1 groups. `words` holds the kernel's arguments, and is free on return.
  virtual void launch(const Code& code, std::int64_t groups, std::span<const std::uint64_t> words) = 0;
  /// The same, for groups that together are too little work to repay handing any to another of the host's threads.
  virtual void launch_brief(const Code& code, std::int64_t groups, std::span<const std::uint64_t> words) {
    launch(code, groups, words);
  }
  /// The same, for a kernel that uses no other memory. It may run beside earlier launches that cannot tell.
  virtual void launch_touching(const Code& code, std::int64_t groups, std::span<const std::uint64_t> words,
                               std::span<const Touch> /*touches*/) {
    launch(code, groups, words);
  }
  /// `from` is free on return.
  virtual void upload(Address to, std::span<const std::byte> from) = 0;
  /// Returns when `to` is filled.
  virtual void download(std::span<std::byte> to, Address from) = 0;
  virtual void copy(Address to, Address from, std::size_t bytes) = 0;

  [[nodiscard]] virtual std::shared_ptr<Marker> mark(bool timed) = 0;
  /// Holds later work back until `marker`, from any stream of the same device, is reached.
  virtual void wait(Marker& marker) = 0;
  virtual void synchronize() = 0;
};

/// One open device.
class Driver {
 public:
  virtual ~Driver() = default;

  /// Its profile is the device's.
  [[nodiscard]] virtual const Compiler& compiler() const = 0;
  [[nodiscard]] virtual std::unique_ptr<Code> load(const Binary& binary) = 0;
  /// The product as a call of the compiler's `vendor_library`, which is launched as one group. Null if it has none.
  [[nodiscard]] virtual std::unique_ptr<Code> prepare(const PlainProduct& /*product*/) { return nullptr; }
  [[nodiscard]] virtual std::unique_ptr<Stream> new_stream() = 0;

  /// Aligned to 256 bytes; nothing when the device is out of memory.
  [[nodiscard]] virtual std::optional<Address> allocate(std::size_t bytes) = 0;
  /// The caller has made sure that no stream still uses the memory.
  virtual void release(Address address, std::size_t bytes) = 0;
};

/// One kind of device. The registry holds one of each that is compiled in.
class BackendFactory {
 public:
  virtual ~BackendFactory() = default;

  [[nodiscard]] virtual Backend id() const = 0;
  /// What `accy::device` takes.
  [[nodiscard]] virtual std::string_view name() const = 0;
  /// At least 1, or throws `device_unavailable` with the reason and what to install.
  [[nodiscard]] virtual int device_count() = 0;
  [[nodiscard]] virtual std::unique_ptr<Driver> open(int ordinal) = 0;
  /// A compiler for a typical device of the target, which need not be present.
  [[nodiscard]] virtual std::unique_ptr<Compiler> cross_compiler(Target target) = 0;
};

/// The CPU's comes first. Defined by the registry, which alone names back ends.
std::span<BackendFactory* const> backends();

}  // namespace accy::jit
