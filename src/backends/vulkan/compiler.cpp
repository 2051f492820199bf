// Joins the emitter to SPIRV-Tools. Modules are not optimised: they arrive merged and folded, and every driver promotes
// variables to registers itself.
#include "backends/vulkan/compiler.hpp"

#include <algorithm>
#include <utility>

#include <spirv-tools/libspirv.hpp>

#include "backends/gpu/needs.hpp"
#include "backends/vulkan/emit.hpp"
#include "jit/text.hpp"

namespace accy::backends::vulkan {

using detail::bit;
using detail::fail;
using detail::text;

namespace {

class Compiler final : public jit::Compiler {
 public:
  Compiler(DeviceProfile profile, const ShaderTarget& target) : profile_(std::move(profile)), target_(target) {
    // No built-in function is native, even for `fast`: Vulkan allows `exp` and `exp2` an error that grows past 1e-5,
    // and leaves the logarithms undefined at and below zero.
    dialect_.rounds_f64 = false;  // Mesa's lose the sign of zero, and leave some large numbers their fraction.
    // NVIDIA's driver gives one quotient for different 64-bit dividends, when they share a constant divisor.
    dialect_.divides_wide = false;
    const std::uint32_t exact_widths =
        target.special_value_widths & target.subnormal_widths & target.nearest_even_widths;
    const bool converts_f16 = profile_.supports(Feature::f16) && (exact_widths & 16U) != 0;
    dialect_.native = [converts_f16](kir::Op op, DType result, DType operand, Math /*math*/) {
      return converts_f16 && op == kir::Op::cast && result == DType::f16 && operand == DType::f32;
    };
  }

  [[nodiscard]] const DeviceProfile& profile() const override { return profile_; }
  [[nodiscard]] const kir::Dialect& dialect() const override { return dialect_; }
  [[nodiscard]] ArtifactFormat format() const override { return ArtifactFormat::spirv; }
  [[nodiscard]] std::string identity() const override {
    return text("vulkan ", profile_.architecture, ' ', profile_.subgroup_size, ' ', target_.push_words, ' ',
                target_.special_value_widths, ' ', target_.subnormal_widths, ' ', target_.nearest_even_widths, ' ',
                int{target_.reconverges}, int{target_.extends_signs}, int{target_.keeps_magnitudes});
  }

  [[nodiscard]] jit::Compiled compile(const kir::Kernel& kernel, const jit::CompileRequest& request) const override {
    if (request.format != ArtifactFormat::spirv) fail(ErrorCode::capability_mismatch, "vulkan: code is always SPIR-V");
    if (kernel.argument_words > ArgumentLayout::word_limit) {
      fail(ErrorCode::limit_exceeded, "vulkan: a kernel needs ", kernel.argument_words,
           " words of arguments, and the limit is ", ArgumentLayout::word_limit);
    }
    jit::Compiled compiled{describe(kernel, profile_)};
    const std::vector<Word> words = emit(kernel, target_, profile_);

    std::string complaints;
    spvtools::SpirvTools tools(SPV_ENV_VULKAN_1_2);
    tools.SetMessageConsumer([&](spv_message_level_t, const char*, const spv_position_t&, const char* message) {
      complaints += text('\n', message);
    });
    // Tools that are older than cooperative matrices can neither check nor list a module that has them.
    std::vector<Word> sample;
    const bool legible = std::ranges::count(kernel.code, kir::Kind::fragment, &kir::Instruction::kind) == 0 ||
                         tools.Assemble("OpCapability CooperativeMatrixKHR", &sample);
    // Friendly names cost a pass over the module, and only serve messages.
    spvtools::ValidatorOptions options;
    options.SetFriendlyNames(false);
    if (legible && (!tools.Validate(words.data(), words.size(), options) ||
                    (request.with_listing && !tools.Disassemble(words, &compiled.listing)))) {
      fail(ErrorCode::internal, "vulkan: the SPIR-V for ", kernel.name, " is not valid:", complaints);
    }
    compiled.binary.artifact = {ArtifactFormat::spirv,
                                std::string(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(Word))};
    return compiled;
  }

 private:
  DeviceProfile profile_;
  ShaderTarget target_;
  kir::Dialect dialect_;
};

}  // namespace

DeviceProfile typical_profile() {
  return {.backend = Backend::vulkan,
          .identity = "Vulkan 1.2",
          .architecture = "spirv1.5",
          .feature_bits = bit(Feature::workgroups),
          .format_bits = bit(ArtifactFormat::spirv),
          .limits = {.threads_per_group = 256,
                     .shared_bytes = 16 << 10,
                     .allocation_bytes = std::int64_t{1} << 30,
                     .memory_bytes = std::int64_t{4} << 30},
          .compute_units = 32,
          .l2_bytes = 128 << 10};
}

std::unique_ptr<jit::Compiler> make_compiler(DeviceProfile profile, const ShaderTarget& target) {
  return std::make_unique<Compiler>(std::move(profile), target);
}

}  // namespace accy::backends::vulkan
