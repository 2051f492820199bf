// A thread keeps its latest fault in registers and writes it as it ends, so that no branch or store holds back loads.
#include "jit/skeletons/fault_writer.hpp"

namespace accy::jit {

using kir::Value;

FaultWriter::FaultWriter(kir::Builder& builder, const Blueprint& blueprint)
    : builder_(builder),
      blueprint_(blueprint),
      record_(builder.declare({.element = DType::i64, .word = blueprint.fault_word})),
      fault_(builder.local(builder.integer({DType::i32}, 0))),
      index_(builder.local(builder.integer({DType::i64}, 0))) {}

void FaultWriter::note(Fault fault, Value failed, Value index) {
  const int lanes = std::max(failed.lanes(), index.lanes());
  for (int lane = 0; lane < lanes; ++lane) {
    const Value here = builder_.extract(builder_.splat(failed, lanes), lane);
    fault_.set(where(here, static_cast<int>(fault), fault_.get()));
    index_.set(where(here, builder_.extract(builder_.splat(index, lanes), lane), index_.get()));
  }
}

void FaultWriter::report(Fault fault, Value failed, Value index) {
  if (!blueprint_.schedule.runs_on_cores() || failed.lanes() == 1) return note(fault, failed, index);
  builder_.if_rarely(builder_.any_lane(failed), [&] { note(fault, failed, index); });
}

void FaultWriter::finish() {
  if (blueprint_.stage.loop_limit != 0) {
    // A thread that has used up its turns leaves every later loop after one. The driver cannot foresee this count.
    const Value zero = builder_.integer({DType::i32}, 0);
    const kir::Local turns = builder_.local(zero);
    builder_.for_(zero, builder_.argument(DType::i32, blueprint_.fault_word + 1), 1,
                  [&](Value /*turn*/) { turns.set(turns.get() * 3 + 1); });
    note(Fault::loop_limit, not_equal(turns.get(), 4), builder_.integer({DType::i64}, blueprint_.stage.loop_limit));
  }
  const Value fault = fault_.get();
  builder_.if_rarely(not_equal(fault, 0), [&] {
    builder_.store(record_, fault, index_.get());
    builder_.store(record_, builder_.integer({DType::i32}, 0), builder_.cast(fault, DType::i64));
  });
}

}  // namespace accy::jit
