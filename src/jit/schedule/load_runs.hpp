// Lets a GPU's thread take neighbouring columns of a stencil, and read and write them as aligned vectors.
#pragma once

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// Whether the rows divide into vectors of `lanes`, and all that the interior accesses along them lies in aligned ones.
/// A step of the stage takes one point.
bool suits_vectors(const Stage& stage, int lanes);

/// Finds the loads of a step that make up whole vectors, and gives the first of each its alignment. No vector holds an
/// element that the step does not read.
std::vector<LoadRun> find_load_runs(Stage& stage, int lanes);

}  // namespace accy::jit
