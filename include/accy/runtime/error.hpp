// The one exception that accy throws.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include <accy/export.hpp>

namespace accy {

enum class ErrorCode : std::uint8_t {
  invalid_argument,
  shape_mismatch,
  device_mismatch,
  device_unavailable,
  capability_mismatch,
  invalid_artifact,
  out_of_range,
  out_of_memory,
  limit_exceeded,
  device_lost,
  io,
  internal,
};

class ACCY_EXPORT Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace accy
