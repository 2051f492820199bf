// Decides how a GPU reads the operands of products: in vectors, through a tile map, or from a packed copy.
#pragma once

#include <span>

#include "jit/schedule/sequence.hpp"

namespace accy::jit {

/// The threads that multiply tiles together in the pipeline, and the lines of a factor that they take.
inline constexpr int squad_threads = 128;
inline constexpr int squad_lines = 64;

/// A term of a scheduled stage that is read in lines. Beside these two axes it changes only along the batch.
struct Reading {
  TermId term = no_term;
  std::size_t along = 0;
  std::size_t across = 0;
};

/// Of the start of every line of a load, in bytes.
int line_alignment(const Stage& stage, const Reading& reading);
/// The most elements of a term that a thread should read at once along an axis. They divide its extent.
int lanes_along(const Stage& stage, TermId term, std::size_t axis);
/// Sets the lanes of a factor, up to `most_lanes`, and whether it is copied in the background.
void choose_reading(Factor& factor, const Stage& stage, const Reading& reading, int most_lanes, bool may_copy);
/// The sums that the epilogue should take at once, in a stage whose accesses are described.
int epilogue_lanes(const Stage& stage);

/// Whether it is a load whose lines are contiguous and start at multiples of 16 bytes, so that a tile map describes it.
bool is_mappable(const Stage& stage, const Reading& reading);
bool is_packable(const Stage& stage, const Reading& reading, const DeviceProfile& profile);
/// Adds a launch for each reading that stores it so that it `is_mappable`, and gives the stage that loads them instead.
Stage with_packed(const Stage& stage, std::span<const Reading> readings, Sequence& sequence);

}  // namespace accy::jit
