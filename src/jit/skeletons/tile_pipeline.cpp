// Roles, tile maps and rings of buffers.
#include "jit/skeletons/tile_pipeline.hpp"

#include "jit/schedule/mapped_loads.hpp"

namespace accy::jit {
namespace {

constexpr int registers_of_a_unit = 65536;
constexpr int registers_to_copy = 40;

}  // namespace

void split_roles(Frame& frame, const std::function<void()>& copy, const std::function<void(Value)>& multiply) {
  kir::Builder& builder = frame.builder;
  kir::Matrices matrices(builder);
  const int squads = frame.schedule.threads / squad_threads - 1;
  const int groups = frame.schedule.resident_groups;
  // A squad that is alone on its unit has all the registers that a thread can name.
  const bool trades = squads * groups > 1;
  // The shuffle tells the compiler that a subgroup's threads agree.
  const Value own = builder.cast(builder.thread_id(), DType::u32) / squad_threads;
  const Value squad = builder.cast(builder.shuffle_from(own, builder.integer({DType::i32}, 0)), DType::i32);
  builder.if_(
      equal(squad, squads),
      [&] {
        if (trades) matrices.keep_registers(registers_to_copy);
        builder.if_(equal(builder.thread_id(), squads * squad_threads), copy);
      },
      [&] {
        const int left_over =
            registers_of_a_unit / groups / frame.schedule.threads / 8 * 8 * (squads + 1) - registers_to_copy;
        if (trades) matrices.keep_registers(left_over / squads / 8 * 8);
        multiply(squad);
      });
}

MappedTiles::MappedTiles(Frame& frame, const TileSource& source, bool shared)
    : frame_(frame),
      source_(source),
      line_(kir::tile_line_bytes / size_of(frame.stage[source.factor.term].dtype)),
      lines_(source.factor.along_depth ? source.own_length : source.step_length),
      shared_(shared) {
  const Term& load = frame.stage[source.factor.term];
  const auto [along, across] = source.factor.along_depth ? std::pair(source.step_axis, source.own_axis)
                                                         : std::pair(source.own_axis, source.step_axis);
  const auto number = [](Size size) { return kir::MapNumber{size.value, size.fixed}; };
  map_ = kir::Matrices(frame.builder)
             .declare({static_cast<std::uint32_t>(load.payload), load.dtype, shared ? lines_ / 2 : lines_,
                       number(frame.stage.axes[along].extent), number(frame.stage.axes[across].extent),
                       number(frame.stage.factor(load.operands[0], across))});
}

int MappedTiles::offset(int own, int step) const {
  const auto [line, along] = source_.factor.along_depth ? std::pair(own, step) : std::pair(step, own);
  return along / line_ * block_elements() + line * line_ + along % line_;
}

void MappedTiles::copy(const Scope& outer, Value own, Value step, kir::MemoryId memory, Value place,
                       Value signal) const {
  kir::Builder& builder = frame_.builder;
  const Scope first_line = outer.at(source_.own_axis, frame_.index(0));
  const Value origin =
      first_line.at(source_.step_axis, frame_.index(0)).position(frame_.stage[source_.factor.term].operands[0]);
  const Value skipped = (builder.group_id() & (shared_ ? 1 : 0)) * (lines_ / 2);
  const Value line = builder.cast(source_.factor.along_depth ? own : step, DType::i32) + skipped;
  const Value along = builder.cast(source_.factor.along_depth ? step : own, DType::i32);
  for (int block = 0; block < elements() / block_elements(); ++block) {
    kir::Matrices(builder).tile_copy(memory, place + skipped * line_ + block * block_elements(), signal,
                                     {map_, shared_ ? 1U : 0U}, origin, line, along + block * line_);
  }
}

Ring::Ring(Frame& frame, int buffers, bool shared) : frame_(frame), buffers_(buffers), shared_(shared) {
  kir::Matrices matrices(frame.builder);
  const int subgroups = (frame.schedule.threads - squad_threads) / frame.schedule.subgroup;
  full_ = matrices.signals(buffers, 1);
  empty_ = matrices.signals(buffers, shared ? 2 * subgroups : subgroups);
}

Ring::Cursor::Cursor(const Ring& ring)
    : ring_(ring),
      matrices_(ring.frame_.builder),
      buffer_(ring.frame_.builder.local(ring.frame_.builder.integer({DType::i32}, 0))),
      parity_(ring.frame_.builder.local(ring.frame_.builder.integer({DType::i32}, 0))) {}

Value Ring::Cursor::advance() {
  const Value buffer = buffer_.get();
  const Value wraps = equal(buffer, ring_.buffers_ - 1);
  buffer_.set(where(wraps, 0, buffer + 1));
  parity_.set(parity_.get() ^ ring_.frame_.builder.cast(wraps, DType::i32));
  return buffer;
}

void Ring::Cursor::fill(int bytes, const std::function<void(Value, Value)>& copy) {
  matrices_.signal_wait(buffer_.get() + ring_.empty_, parity_.get() ^ 1);
  const Value buffer = advance();
  matrices_.signal_expect(buffer + ring_.full_, bytes);
  copy(buffer, buffer + ring_.full_);
}

void Ring::Cursor::drain() {
  for (int k = 0; k < ring_.buffers_; ++k) {
    matrices_.signal_wait(buffer_.get() + ring_.empty_, parity_.get() ^ 1);
    advance();
  }
}

Value Ring::Cursor::take() {
  matrices_.signal_wait(buffer_.get() + ring_.full_, parity_.get());
  return advance();
}

void Ring::Cursor::release(Value buffer, Value condition) {
  kir::Builder& builder = ring_.frame_.builder;
  const Value thread = builder.thread_id() & (ring_.frame_.schedule.subgroup - 1);
  builder.if_(kir::both(thread < (ring_.shared_ ? 2 : 1), condition),
              [&] { matrices_.signal_arrive(buffer + ring_.empty_, ring_.shared_ ? thread : Value{}); });
}

}  // namespace accy::jit
