// Hides values from the optimisers of drivers that are known to get them wrong, behind a zero that no driver can see.
#pragma once

#include <vector>

#include "backends/negations.hpp"
#include "backends/vulkan/accesses.hpp"

namespace accy::backends::vulkan {

class Concealer {
 public:
  Concealer(const kir::Kernel& kernel, const ShaderTarget& target, Module& module, Accesses& accesses);

  /// These two take an instruction of the kernel that computes.
  void hide_operands(const kir::Instruction& instruction, Operands& operands);
  Id hide_result(const kir::Instruction& instruction, Id result);

 private:
  [[nodiscard]] bool is_foldable(const kir::Instruction& instruction) const;
  void hide_large_scale(const kir::Instruction& instruction, Operands& operands);
  void hide_wide_offset(const kir::Instruction& instruction, Operands& operands);
  void hide_float_zeros(const kir::Instruction& instruction, Operands& operands);
  Id hide_bits(Id value, DType type);
  Id hide_float(Id value, DType type);

  const kir::Kernel& kernel_;
  const ShaderTarget& target_;
  Module& module_;
  Accesses& accesses_;
  Negations negations_{kernel_};
  std::vector<bool> foldable_;  ///< For each value, whether it follows from constants alone.
};

}  // namespace accy::backends::vulkan
