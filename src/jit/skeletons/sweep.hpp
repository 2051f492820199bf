// The vector loop of CPU code: wide steps while they fit, then masked vectors.
#pragma once

#include <functional>

#include "jit/skeletons/frame.hpp"

namespace accy::jit {

/// `lanes` consecutive positions, of which those outside `mask` lie past the end.
struct Step {
  Value first;
  int lanes = 1;
  Value mask{};
};

using StepBody = std::function<void(const Step&)>;

/// An unrolled step is one vector of `lanes * unroll`, which the code generator splits and interleaves.
inline int wide_lanes(const Schedule& schedule) { return schedule.lanes * schedule.unroll; }

/// The elements of an array over the schedule's `tile`. Scratch accesses are never masked, so a step may pass its end.
inline int block_room(const Schedule& schedule) { return schedule.tile + wide_lanes(schedule); }

/// Where the wide steps from `begin` stop.
inline Value wide_end(Frame& frame, Value begin, Value end) {
  return frame.schedule.ragged ? begin + ((end - begin) & -wide_lanes(frame.schedule)) : end;
}

inline void sweep_wide(Frame& frame, Value begin, Value end, const StepBody& body) {
  const int lanes = wide_lanes(frame.schedule);
  frame.builder.for_(begin, end, lanes, [&](Value first) { body({first, lanes}); });
}

inline void sweep_masked(Frame& frame, Value begin, Value end, const StepBody& body) {
  const int lanes = frame.schedule.lanes;
  if (!frame.schedule.ragged) return;
  frame.builder.for_(begin, end, lanes,
                     [&](Value first) { body({first, lanes, frame.first_lanes(end - first, lanes)}); });
}

inline void sweep(Frame& frame, Value begin, Value end, const StepBody& body) {
  const Value middle = wide_end(frame, begin, end);
  sweep_wide(frame, begin, middle, body);
  sweep_masked(frame, middle, end, body);
}

/// How many columns ahead a pass across rows fetches: about a thousand elements.
inline Value columns_ahead(Frame& frame, const Share& share) {
  const Value rows = maximum(share.row_end - share.row_begin, 1);
  return maximum(frame.builder.unchecked(ir::Op::divide, frame.index(1024), rows), 8);
}

}  // namespace accy::jit
