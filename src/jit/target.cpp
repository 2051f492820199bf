// Derives target profiles, stores them on modules, and checks them against devices.
#include "jit/target.hpp"

#include <algorithm>
#include <charconv>

#include "jit/text.hpp"

namespace accy::jit {
namespace {

constexpr const char* kind_key = "accy.backend.kind";
constexpr const char* format_key = "accy.backend.artifact_format";
constexpr const char* math_key = "accy.backend.math_tier";
constexpr const char* dtype_key = "accy.backend.dtype_bits";
constexpr const char* feature_key = "accy.backend.feature_bits";

template <class Field>
bool read_field(const Attributes& attributes, const char* key, Field& field, std::uint64_t most) {
  const auto found = attributes.find(key);
  if (found == attributes.end()) return false;
  const std::string& digits = found->second;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  field = static_cast<Field>(number);
  return error == std::errc{} && end == digits.data() + digits.size() && number <= most;
}

}  // namespace

TargetProfile target_of(const Program& program, const DeviceProfile& device, ArtifactFormat format) {
  TargetProfile target{device.backend, format, program.signature->math, 0, device.feature_bits};
  for (const ir::Node& node : program.nodes) {
    target.dtype_bits |= bit(node.dtype);
    target.math = std::max(target.math, node.math);
  }
  return target;
}

void write_target(const TargetProfile& target, Attributes& attributes) {
  attributes[kind_key] = text(static_cast<int>(target.backend));
  attributes[format_key] = text(static_cast<int>(target.format));
  attributes[math_key] = text(static_cast<int>(target.math));
  attributes[dtype_key] = text(target.dtype_bits);
  attributes[feature_key] = text(target.feature_bits);
}

std::optional<TargetProfile> read_target(const Attributes& attributes) {
  TargetProfile target;
  const bool whole = read_field(attributes, kind_key, target.backend, 255) &&
                     read_field(attributes, format_key, target.format, 63) &&
                     read_field(attributes, math_key, target.math, static_cast<int>(Math::tf32_tensor)) &&
                     read_field(attributes, dtype_key, target.dtype_bits, ~std::uint64_t{0}) &&
                     read_field(attributes, feature_key, target.feature_bits, ~std::uint64_t{0});
  return whole ? std::optional(target) : std::nullopt;
}

std::optional<std::string> find_shortfall(const DeviceProfile& device, const TargetProfile& target) {
  if (device.backend != target.backend || !device.supports(target.format)) return "code of this format";
  if (!device.supports(target.math)) return text("Math::", target.math, ", which needs CUDA tensor cores");
  for (int type = 0; type < dtype_count; ++type) {
    if ((target.dtype_bits & ~device.dtype_bits & bit(type)) != 0)
      return text("the element type ", static_cast<DType>(type));
  }
  if ((target.feature_bits & ~device.feature_bits) != 0) return "a feature that the code was built to use";
  return std::nullopt;
}

}  // namespace accy::jit
