// Reads a blueprint's argument words, and finds a group's place from its number.
#include "jit/skeletons/frame.hpp"

#include <algorithm>

namespace accy::jit {
namespace {

using ir::Op;

}  // namespace

Frame::Frame(const Blueprint& blueprint, kir::Kernel& kernel)
    : stage(blueprint.stage),
      schedule(blueprint.schedule),
      builder(kernel),
      index_type(schedule.narrow && !schedule.runs_on_cores() ? DType::i32 : DType::i64),
      lane_type(schedule.narrow ? DType::i32 : DType::i64),
      blueprint_(blueprint) {
  kernel.threads = schedule.threads;
  kernel.resident_groups = schedule.resident_groups;
  kernel.keeps_order = schedule.product && schedule.product->keeps_order;
  for (std::uint32_t view = 0; view < stage.views.size(); ++view) {
    const View& own = stage.views[view];
    if (own.tile_elements != 0) {
      scratch(own.dtype, own.tile_elements);
    } else {
      // NVIDIA's Vulkan driver would move each read-only load of a radix pass down to its key's meeting.
      builder.declare({.element = own.dtype, .word = view, .read_only = own.read_only && !schedule.radix.meets});
    }
  }
  if (stage.may_fault()) faults.emplace(builder, blueprint);
}

Value Frame::size(Size size, DType type) {
  return size.fixed ? builder.integer({type}, size.value)
                    : builder.argument(type, static_cast<std::uint32_t>(size.value));
}

Value Frame::divide(Value value, Size divisor) {
  const DType type = value.element();
  const DType plain = schedule.narrow ? DType::u32 : DType::u64;
  const Value dividend = builder.cast(value, plain);
  if (divisor.fixed || !schedule.narrow) {
    return builder.cast(builder.unchecked(Op::divide, dividend, size(divisor, plain)), type);
  }
  const Value multiplier = builder.cast(size(divisor, DType::u32), DType::u64);
  const Value shift = builder.unchecked(Op::shift_right, size(divisor, DType::u64), builder.integer({DType::u64}, 32));
  return builder.cast(builder.unchecked(Op::shift_right, builder.cast(dividend, DType::u64) * multiplier, shift), type);
}

Value Frame::first_lanes(Value count, int lanes) {
  return builder.iota({DType::i32, lanes}) < builder.cast(minimum(count, lanes), DType::i32);
}

kir::MemoryId Frame::scratch(DType element, std::int64_t count) {
  return builder.declare({.space = kir::Space::shared, .element = element, .count = count});
}

Share Frame::share(Value number) {
  Value rest = builder.cast(number ? number : builder.group_id(), index_type);
  const auto take = [&](Size count, Size divisor) {
    if (count == Size{1}) return index(0);
    const Value whole = rest;
    rest = count == Size{0} ? index(0) : divide(whole, divisor);
    return whole - rest * size(count);
  };
  Share share;
  if (!schedule.across) share.piece = take(schedule.pieces, blueprint_.pieces_divisor);
  share.row_begin = take(schedule.row_blocks, blueprint_.row_blocks_divisor) * size(schedule.rows_per_group);
  if (schedule.across) share.piece = take(schedule.pieces, blueprint_.pieces_divisor);
  if (schedule.backwards) share.piece = divide(extent(column_axis) - 1, schedule.piece_length) - share.piece;
  share.batch = rest;
  share.row_end = minimum(share.row_begin + size(schedule.rows_per_group), extent(row_axis));
  share.column_begin = share.piece * size(schedule.piece_length);
  share.column_end = schedule.pieces == Size{1}
                         ? extent(column_axis)
                         : minimum(share.column_begin + size(schedule.piece_length), extent(column_axis));
  return share;
}

}  // namespace accy::jit
