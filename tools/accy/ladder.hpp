// The built-in kernels, element types and sizes that `accy judge` climbs.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <accy/runtime/judgement.hpp>

namespace accy::command {

std::vector<std::string> kernel_names();
std::vector<std::string> dtype_names();
/// The side of the square that each kernel works on, in rising order.
std::vector<std::string> size_names();

struct Rung {
  /// Judges the kernel at a size.
  std::function<Judgement(std::int64_t size, std::span<const Device> devices)> judge;
  int power = 2;  ///< Its work grows with this power of the size.
};

/// One for each kernel, in the order of their names. They share inputs that serve sizes up to `largest`.
std::vector<Rung> rungs(const std::string& dtype, std::int64_t largest);

}  // namespace accy::command
