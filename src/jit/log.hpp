// Tells the JIT's decisions on standard error, under `ACCY_LOG`.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "jit/text.hpp"

namespace accy::jit {

inline bool logging() {
  const char* setting = std::getenv("ACCY_LOG");
  return setting != nullptr && *setting != '\0' && std::string_view(setting) != "0";
}

/// One write for each line, so that the lines of several threads do not mix.
template <class... Parts>
void log(const Parts&... parts) {
  if (!logging()) return;
  const std::string line = detail::text("accy: ", parts..., "\n");
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace accy::jit
