// The target profile: what a module is built for.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include <accy/runtime/profile.hpp>

#include "jit/program.hpp"

namespace accy::jit {

struct TargetProfile {
  Backend backend = Backend::cpu;
  ArtifactFormat format = ArtifactFormat::object;
  Math math = Math::exact;
  std::uint64_t dtype_bits = 0;    ///< The element types that the program uses.
  std::uint64_t feature_bits = 0;  ///< The features that the code may use.

  friend bool operator==(const TargetProfile&, const TargetProfile&) = default;
};

using Attributes = std::map<std::string, std::string>;

TargetProfile target_of(const Program& program, const DeviceProfile& device, ArtifactFormat format);

void write_target(const TargetProfile& target, Attributes& attributes);
/// Nothing when any of the attributes is missing or malformed.
std::optional<TargetProfile> read_target(const Attributes& attributes);

/// What the device lacks for the target, in words, or nothing when it supports it.
std::optional<std::string> find_shortfall(const DeviceProfile& device, const TargetProfile& target);

}  // namespace accy::jit
