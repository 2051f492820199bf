// What each workload must give.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "harness/case.hpp"

namespace bench {

struct Expected {
  std::function<double(std::int64_t position)> at;
  double scale = 1;  ///< The size of the terms. An error is measured against this plus the size of the result.
};

/// One for each written operand. They refer to `which`.
std::vector<Expected> reference(const Case& which);

}  // namespace bench
