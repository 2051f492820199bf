// Stores the first lanes of a vector as a half, a quarter and so on, where a masked store is slow or is not there at
// all. The rows of a launch are equally long, so the branches are well predicted.
#include "jit/kir/lanes.hpp"
#include "jit/kir/passes/passes.hpp"
#include "jit/kir/rewrite.hpp"

namespace accy::kir {
namespace {

/// `count` is less than the lanes, and not negative.
void store_pieces(MemoryId memory, Value place, Value rest, Value count) {
  Builder& builder = *place.builder;
  while (rest.lanes() > 1) {
    const Value low = half_of(rest, 0);
    const Value taken = count & low.lanes();
    const Local next = builder.local(low);
    builder.if_(not_equal(taken, 0), [&] {
      builder.store(memory, place, low);
      next.set(half_of(rest, 1));
    });
    place = place + taken;
    rest = next.get();
  }
}

}  // namespace

void lower_partial_stores(Kernel& kernel, const Dialect& dialect) {
  const auto selects = [&](const Instruction& store) {
    return store.kind == Kind::store && store.operands.size() == 3 && store.type.lanes > 1 &&
           size_of(store.type.element) < dialect.narrowest_masked_store;
  };
  rewrite(kernel, selects, [](Site& site) {
    Builder& builder = site.builder;
    const Value count = count_of(site.operand(2));
    if (!count) return site.keep();
    const MemoryId memory = site.instruction.memory;
    const Value place = builder.cast(site.operand(0), DType::i64);
    const Value vector = site.operand(1);
    builder.if_(
        count >= vector.lanes(), [&] { builder.store(memory, place, vector); },
        [&] { store_pieces(memory, place, vector, builder.cast(maximum(count, 0), DType::i64)); });
    return place;
  });
}

}  // namespace accy::kir
