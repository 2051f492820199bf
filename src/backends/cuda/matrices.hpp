// Translates the instructions for matrices, background copies and signals to inline PTX.
#pragma once

#include <string>
#include <vector>

#include "jit/kir/kernel.hpp"

namespace accy::backends::cuda {

/// The statements for an instruction that `serves_matrices`. Value `k` is named `vk`, memory `k` is `mk` and tile map
/// `k` is `mapk`.
std::vector<std::string> matrix_statements(const kir::Kernel& kernel, kir::ValueId id);

/// The statements that set up a kernel's signals, at the shared address `signals`.
std::vector<std::string> signal_statements(const kir::Kernel& kernel);

}  // namespace accy::backends::cuda
