// Divides a program into stages, and copies whatever a stage would otherwise read after it has been overwritten.
#pragma once

#include <vector>

#include "jit/plan/shapes.hpp"
#include "jit/plan/terms.hpp"

namespace accy::jit {

/// Places the temporaries of a plan in one allocation.
class Temporaries {
 public:
  explicit Temporaries(std::uint32_t origin) : origin_(origin) {}

  Layout allocate(DType dtype, const Shape& shape);
  [[nodiscard]] std::uint32_t origin() const { return origin_; }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

 private:
  std::uint32_t origin_;
  std::int64_t bytes_ = 0;
};

struct Fusion {
  std::vector<Stage> stages;  ///< In the order in which they run.
  Temporaries temporaries;
};

/// With `checks_indices`, an `element` that is out of range and is used spoils the launch.
Fusion fuse(const Program& program, const Arguments& arguments, const Shapes& shapes, Fit fit,
            bool checks_indices = false);

}  // namespace accy::jit
