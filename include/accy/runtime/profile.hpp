// What a device can do, as probed from it.
#pragma once

#include <cstdint>
#include <string>

#include <accy/ir/dtype.hpp>

namespace accy {

enum class Backend : std::uint8_t { cpu, cuda, vulkan };

enum class ArtifactFormat : std::uint8_t { object, ptx, cubin, spirv };

/// Optional abilities. Each is a position in a 64-bit set, so new ones go at the end.
enum class Feature : std::uint8_t {
  workgroups,  ///< Runs groups of cooperating threads, rather than vector loops on a few cores.
  subgroup_shuffle,
  subgroup_ballot,
  fused_multiply_add,
  subnormals,  ///< Keeps f32 and f64 subnormals instead of flushing them to zero.
  f16,
  tensor_cores,        ///< Multiplies matrices of bf16 and TF32 on them, beside those of f16.
  cooperative_matrix,  ///< Multiplies matrices of f16 by subgroup, in pieces of the profile's `fragment`.
  async_copy,          ///< Copies to shared memory while its threads go on.
  atomic_i64,
  atomic_add_f32,
  atomic_add_f64,
  forward_progress,  ///< A running group may wait for one that started earlier.
  masked_vectors,    ///< A masked vector access costs no more than a whole one.
  matrix_pipeline,   ///< Copies tiles of matrices, and multiplies them on tensor cores, while its threads go on.
  quick_gathers,     ///< A core's gather takes less time than loading its lanes one by one.
  /// The threads of a subgroup meet in less time than an atomic on shared memory takes.
  quick_subgroup_barriers,
  keen_prefetcher,  ///< A core follows several long runs of memory faster by itself than when it is asked to.
  register_limits,  ///< The compiler can be told how many groups must find registers on one compute unit.
  /// A core looks only a little ahead in each run of memory, so it gains from reading many, and from being asked.
  shy_prefetcher,
  dear_loads,  ///< Each load or request, even one that hits the cache, takes time from a core's multiplications.
};

namespace detail {
template <class Enum>
constexpr std::uint64_t bit(Enum position) {
  return std::uint64_t{1} << static_cast<unsigned>(position);
}
}  // namespace detail

struct DeviceLimits {
  std::int64_t threads_per_group = 1;
  std::int64_t shared_bytes = 0;      ///< For one group.
  std::int64_t allocation_bytes = 0;  ///< For one tensor.
  std::int64_t memory_bytes = 0;
  std::int64_t loop_iterations = 0;  ///< All that one thread may make in one launch; 0 when there is no limit.
};

/// The product of f16 matrices that a subgroup takes at once. All zero on a device that takes none.
struct FragmentShape {
  int rows = 0;
  int columns = 0;
  int depth = 0;
};

/// A default-constructed profile is the conservative one: every element type and no optional feature.
struct DeviceProfile {
  Backend backend = Backend::cpu;
  std::string identity{};      ///< The maker's name for the device.
  std::string driver{};        ///< The driver and its version.
  std::string architecture{};  ///< The instruction set that code is built for.
  bool emulated = false;       ///< A GPU interface that runs on the CPU.

  std::uint64_t dtype_bits = (std::uint64_t{1} << detail::dtype_count) - 1;
  std::uint64_t feature_bits = 0;
  std::uint64_t format_bits = 0;
  DeviceLimits limits{};

  int subgroup_size = 1;
  int vector_bytes = 16;                    ///< The widest access of one thread.
  int compute_units = 1;                    ///< Usable cores, or multiprocessors.
  std::int64_t l1_bytes = 32 << 10;         ///< For one compute unit.
  std::int64_t l2_bytes = 512 << 10;        ///< For one compute unit.
  std::int64_t last_level_bytes = 4 << 20;  ///< For the whole device.
  double bytes_per_second = 0;              ///< Measured, for a copy, counting reads and writes.
  FragmentShape fragment{};

  [[nodiscard]] bool supports(DType type) const { return (dtype_bits & detail::bit(type)) != 0; }
  [[nodiscard]] bool supports(Feature feature) const { return (feature_bits & detail::bit(feature)) != 0; }
  [[nodiscard]] bool supports(ArtifactFormat format) const { return (format_bits & detail::bit(format)) != 0; }
  [[nodiscard]] bool supports(Math math) const { return math != Math::tf32_tensor || supports(Feature::tensor_cores); }
};

/// What `emit` builds code for. No such device need be present.
class Target {
 public:
  static constexpr Target cpu() { return {Backend::cpu, 0}; }
  /// `architecture` is the compute capability times ten: 90 for an H100.
  static constexpr Target cuda(int architecture) { return {Backend::cuda, architecture}; }
  static constexpr Target vulkan() { return {Backend::vulkan, 0}; }

  [[nodiscard]] constexpr Backend backend() const { return backend_; }
  [[nodiscard]] constexpr int architecture() const { return architecture_; }

 private:
  constexpr Target(Backend backend, int architecture) : backend_(backend), architecture_(architecture) {}

  Backend backend_;
  int architecture_;
};

struct Artifact {
  ArtifactFormat format = ArtifactFormat::object;
  std::string code;
};

}  // namespace accy
