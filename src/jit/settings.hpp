// The environment variables that accy reads. Letter case and surrounding spaces do not matter, except within a path.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace accy::jit {

/// In the order of the table in settings.cpp.
enum class Variable : std::uint8_t {
  device,
  threads,
  cache_dir,
  log,
  dump,
  trace,
  profile,
  check,
  cpu_isa,
  vulkan_validation,
};

/// As it is now. Empty if unset, and in a program that runs with more rights than its caller.
std::string setting(Variable variable);

/// Whether it is 1, on, true or yes, or else 0, off, false, no or unset. Nothing for any other value.
std::optional<bool> as_switch(Variable variable);
inline bool is_on(Variable variable) { return as_switch(variable).value_or(false); }

/// Throws `invalid_argument` for a switch that is neither on nor off, and warns once of names that accy does not read.
void check_settings();

/// Whether code is to carry its kernel's name: under `ACCY_PROFILE`, or where that is unset, under a known profiler.
bool is_profiled();

}  // namespace accy::jit
