// Runs a program that is written per thread.
#pragma once

#include <span>
#include <vector>

#include "judge/interpreter.hpp"

namespace accy::judging {

/// Changes the buffers, which have been checked against their parameters.
void run_threads(const ir::ProgramView& program, std::vector<Array>& buffers, std::span<const Bits> scalars,
                 int subgroup_size);

}  // namespace accy::judging
