// Neighbouring threads read neighbouring vectors. Positions past an end are moved back, so that no load has a branch.
#include "jit/skeletons/tile_reader.hpp"

#include <algorithm>

#include "jit/kir/matrices.hpp"

namespace accy::jit {

TileReader::TileReader(Frame& frame, const Scope& outer, const TileSource& source, Value own_begin, Value own_end,
                       kir::MemoryId memory, TileStrides strides)
    : frame_(frame), source_(source), memory_(memory), strides_(strides) {
  const bool along_steps = source.factor.along_depth;
  const int lanes = source.factor.lanes;
  // Threads lie in powers of two.
  const int own_run = source.own_length & -source.own_length;
  const int length = along_steps ? source.step_length : own_run;
  const int lines = along_steps ? own_run : source.step_length;
  const int threads = frame.schedule.threads;
  // A tile that is transposed on its way meets no bank twice if a subgroup takes eight elements of each line.
  const bool transposes = (along_steps ? strides.step : strides.own) != 1;
  // With only 32 abreast, a thread has fewer steps to address, and each serves several of its vectors.
  const int widest = source.factor.windowed && !along_steps ? 32 : threads;
  const int wanted = std::min(transposes ? std::max(8 / lanes, 2) : widest, length / lanes);
  const int abreast = std::max(wanted, threads / lines);
  const Value thread = frame.builder.thread_id();
  const Value along = (thread & (abreast - 1)) * lanes;
  const Value line = thread >> std::countr_zero(static_cast<unsigned>(abreast));
  own_ = along_steps ? line : along;
  step_ = along_steps ? along : line;

  const int own_stride = along_steps ? threads / abreast : abreast * lanes;
  const int step_stride = along_steps ? abreast * lanes : threads / abreast;
  const bool in_vectors = !along_steps && !source.factor.copied;
  scopes_.reserve(source.own_length / own_stride);
  for (int own = 0; own < source.own_length; own += own_stride) {
    const Value wanted_position = own_begin + frame.builder.cast(own_, frame.index_type) + own;
    const Value position = minimum(wanted_position, own_end - (along_steps ? 1 : lanes));
    scopes_.push_back(in_vectors ? outer.over(source.own_axis, position, lanes) : outer.at(source.own_axis, position));
    scopes_.back().hoist(0);
    inside_.push_back(source.pads ? wanted_position < own_end : Value{});
    for (int step = 0; step < source.step_length; step += step_stride)
      vectors_.push_back({scopes_.size() - 1, own, step});
  }
}

Value TileReader::place_of(Value place, const Vector& vector) const {
  return place + (own_ * strides_.own + step_ * strides_.step) +
         (vector.own * strides_.own + vector.step * strides_.step);
}

TileReader::Fetched TileReader::fetch(Value place, Value step, Value end) {
  kir::Builder& builder = frame_.builder;
  const Factor& factor = source_.factor;
  const Term& term = frame_.stage[factor.term];
  Fetched fetched;
  for (const Vector& vector : vectors_) {
    Value position = step + builder.cast(step_, frame_.index_type) + vector.step;
    const Value inside = kir::both(inside_[vector.scope], end ? position < end : Value{});
    if (end) position = minimum(position, end - (factor.along_depth ? factor.lanes : 1));
    const Scope& own = scopes_[vector.scope];
    Scope scope = factor.along_depth && !factor.copied ? own.over(source_.step_axis, position, factor.lanes)
                                                       : own.at(source_.step_axis, position);
    if (factor.copied) {
      const Value count = builder.integer({DType::i32}, factor.lanes);
      kir::Matrices(builder).copy_async(memory_, place_of(place, vector), static_cast<kir::MemoryId>(term.payload),
                                        scope.position(term.operands[0]), inside ? where(inside, count, 0) : count);
    } else {
      const Value value = builder.splat(scope.value(factor.term), factor.lanes);
      fetched.push_back(inside ? where(inside, value, 0) : value);
    }
  }
  return fetched;
}

void TileReader::put(Value place, const Fetched& fetched) {
  kir::Builder& builder = frame_.builder;
  const DType element = builder.kernel().memories[memory_].element;
  const int lanes = source_.factor.lanes;
  const int stride = source_.factor.along_depth ? strides_.step : strides_.own;
  for (std::size_t k = 0; k < fetched.size(); ++k) {
    const Value first = place_of(place, vectors_[k]);
    const Value value = builder.cast(fetched[k], element);
    if (stride == 1) {
      builder.store(memory_, first, value, {}, {.alignment = std::min(lanes * size_of(element), 16)});
    } else {
      for (int lane = 0; lane < lanes; ++lane)
        builder.store(memory_, first + lane * stride, builder.extract(value, lane));
    }
  }
}

}  // namespace accy::jit
