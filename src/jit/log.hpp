// Tells the JIT's decisions on standard error, under `ACCY_LOG`.
#pragma once

#include <cstdio>
#include <string>

#include "jit/settings.hpp"
#include "jit/text.hpp"
#include "jit/wording.hpp"

namespace accy::jit {

inline bool logging() { return is_on(Variable::log); }

/// One write for each line, so that the lines of several threads do not mix.
template <class... Parts>
void log(const Parts&... parts) {
  if (!logging()) return;
  const std::string line = detail::text("accy: ", detail::printable(detail::text(parts...)), "\n");
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace accy::jit
