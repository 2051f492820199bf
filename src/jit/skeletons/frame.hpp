// What every skeleton starts from: a builder, the blueprint's sizes as values, and the group's share of the stage.
#pragma once

#include "jit/kir/builder.hpp"
#include "jit/schedule/blueprint.hpp"
#include "jit/skeletons/fault_writer.hpp"

namespace accy::jit {

using kir::Value;

/// The rows and columns that one group takes. The ends are exclusive.
struct Share {
  Value batch;
  Value piece;
  Value row_begin;
  Value row_end;
  Value column_begin;
  Value column_end;
};

class Frame {
 public:
  /// Declares view `k` of the stage as memory `k`.
  Frame(const Blueprint& blueprint, kir::Kernel& kernel);

  const Stage& stage;
  const Schedule& schedule;
  kir::Builder builder;
  /// Of positions that all lanes share. Cores address memory in 64 bits whatever the sizes.
  const DType index_type;
  /// Of positions that differ from lane to lane.
  const DType lane_type;
  std::optional<FaultWriter> faults;  ///< If the stage may fault.

  Value index(std::int64_t value) { return builder.integer({index_type}, value); }
  Value size(Size size, DType type);
  Value size(Size size) { return this->size(size, index_type); }
  Value extent(std::size_t axis) { return size(stage.axes[axis].extent); }
  /// `value`, which is not negative, over a divisor of the blueprint.
  Value divide(Value value, Size divisor);
  Value thread() { return builder.cast(builder.thread_id(), index_type); }
  /// Which of `lanes` lanes lie below `count`.
  Value first_lanes(Value count, int lanes);
  kir::MemoryId scratch(DType element, std::int64_t count);

  /// That of the group with this number, or if it is absent, of the one that runs.
  Share share(Value number = {});

 private:
  const Blueprint& blueprint_;
};

}  // namespace accy::jit
