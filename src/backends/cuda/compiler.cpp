// Joins the emitter to NVRTC.
#include "backends/cuda/compiler.hpp"

#include <utility>

#include "backends/cuda/api.hpp"
#include "backends/cuda/cublas.hpp"
#include "backends/cuda/emit.hpp"
#include "backends/cuda/expressions.hpp"
#include "backends/gpu/needs.hpp"
#include "jit/text.hpp"

namespace accy::backends::cuda {

using detail::bit;
using detail::fail;
using detail::text;

namespace {

class Compiler final : public jit::Compiler {
 public:
  Compiler(Nvrtc nvrtc, int architecture, DeviceProfile profile, ArtifactFormat format)
      : nvrtc_(std::move(nvrtc)), architecture_(architecture), profile_(std::move(profile)), format_(format) {
    dialect_.native = [architecture](kir::Op op, DType result, DType operand, Math math) {
      return is_native(op, result, operand, math, architecture);
    };
  }

  [[nodiscard]] const DeviceProfile& profile() const override { return profile_; }
  [[nodiscard]] const kir::Dialect& dialect() const override { return dialect_; }
  [[nodiscard]] ArtifactFormat format() const override { return format_; }
  [[nodiscard]] const jit::VendorLibrary* vendor_library() const override { return open_cublas(nvrtc_.file()); }
  [[nodiscard]] std::string identity() const override {
    return text("cuda ", profile_.architecture, ' ', nvrtc_.identity());
  }

  [[nodiscard]] jit::Compiled compile(const kir::Kernel& kernel, const jit::CompileRequest& request) const override {
    if (!profile_.supports(request.format)) fail(ErrorCode::capability_mismatch, "cuda: code is either PTX or a cubin");
    // Tile maps follow the words, at their own alignment.
    std::size_t room = nvrtc_.parameter_limit(architecture_);
    if (const std::size_t maps = kernel.pipeline.maps.size(); maps > 0)
      room -= room % alignof(TensorMap) + maps * sizeof(TensorMap);
    const std::size_t word_limit = room / sizeof(std::uint64_t);
    if (kernel.argument_words > word_limit) {
      fail(ErrorCode::limit_exceeded, "cuda: a kernel needs ", kernel.argument_words, " words of arguments, and ",
           profile_.architecture, " allows ", word_limit);
    }
    jit::Binary binary = describe(kernel, profile_);
    // A kernel may be named like a keyword or one of CUDA's own functions.
    binary.entry = kernel.name.starts_with("accy_") ? kernel.name : text("accy_", kernel.name);
    const int known = nvrtc_.nearest_architecture(architecture_);
    std::string source = emit(kernel, binary, known);
    // The pipeline's instructions are in no other architecture than their own.
    const std::string target = text(known, kernel.pipeline.maps.empty() ? "" : "a");
    binary.artifact = nvrtc_.compile(source, target, known == architecture_ ? request.format : ArtifactFormat::ptx);
    return {std::move(binary), request.with_listing ? std::move(source) : std::string()};
  }

 private:
  Nvrtc nvrtc_;
  int architecture_;
  DeviceProfile profile_;
  ArtifactFormat format_;
  kir::Dialect dialect_;
};

/// The most that one group may ask for, in KiB.
int shared_kibibytes(int architecture) {
  switch (architecture) {
    case 70:
    case 72: return 96;
    case 75: return 64;
    case 80:
    case 87: return 163;
    case 90:
    case 100:
    case 101:
    case 103:
    case 110: return 227;
    default: return architecture > 80 ? 99 : 48;
  }
}

}  // namespace

DeviceProfile typical_profile(int architecture) {
  DeviceProfile profile{.backend = Backend::cuda, .architecture = text("sm_", architecture)};
  profile.identity = profile.architecture;
  profile.format_bits = bit(ArtifactFormat::ptx) | bit(ArtifactFormat::cubin);
  profile.feature_bits = bit(Feature::workgroups) | bit(Feature::subgroup_shuffle) | bit(Feature::subgroup_ballot) |
                         bit(Feature::fused_multiply_add) | bit(Feature::subnormals) | bit(Feature::atomic_i64) |
                         bit(Feature::atomic_add_f32) | bit(Feature::forward_progress) |
                         bit(Feature::quick_subgroup_barriers) | bit(Feature::register_limits);
  if (architecture >= 60) profile.feature_bits |= bit(Feature::f16) | bit(Feature::atomic_add_f64);
  if (architecture >= 80) {
    profile.feature_bits |= bit(Feature::cooperative_matrix) | bit(Feature::tensor_cores) | bit(Feature::async_copy);
    profile.fragment = {16, 16, 16};
  }
  if (architecture == 90) profile.feature_bits |= bit(Feature::matrix_pipeline);
  profile.limits = {.threads_per_group = 1024,
                    .shared_bytes = std::int64_t{shared_kibibytes(architecture)} << 10,
                    .allocation_bytes = std::int64_t{64} << 30,
                    .memory_bytes = std::int64_t{64} << 30};
  profile.subgroup_size = 32;
  profile.compute_units = 128;
  profile.l1_bytes = profile.limits.shared_bytes;
  profile.last_level_bytes = 32 << 20;
  profile.l2_bytes = profile.last_level_bytes / profile.compute_units;
  return profile;
}

std::unique_ptr<jit::Compiler> make_compiler(Nvrtc nvrtc, int architecture, DeviceProfile profile,
                                             ArtifactFormat format) {
  return std::make_unique<Compiler>(std::move(nvrtc), architecture, std::move(profile), format);
}

}  // namespace accy::backends::cuda
