// Packs ranks and places into entries, and turns sorted entries back into the results of the sort.
#include "jit/skeletons/sorting.hpp"

#include "jit/schedule/sorts.hpp"

namespace accy::jit {
namespace {

/// A network's rows are short enough for a place to take 16 bits.
constexpr int place_bits = 16;

}  // namespace

StoreValues SortTerms::finish(Scope& scope, Value sorted, Value place) const {
  for (const TermId projection : stage_.projections(id_)) {
    scope.define(projection, stage_[projection].payload == 0 ? sorted : place);
  }
  // No position moves along a row of one column.
  return scope.compute_stores(stage_.axes[column_axis].extent != Size{1});
}

Entries::Entries(Frame& frame, std::int64_t capacity)
    : frame_(frame),
      terms_(frame.stage),
      key_type_(frame.stage[terms_.key].dtype),
      with_places_(is_float(key_type_) || reads_places(frame.stage)) {
  const int bytes = size_of(key_type_);
  words_.push_back(frame.scratch(bytes == 8 || (bytes == 4 && with_places_) ? DType::u64 : DType::u32, capacity));
  if (!with_places_) return;
  if (bytes == 8) words_.push_back(frame.scratch(DType::u32, capacity));
  keys_ = frame.scratch(key_type_, capacity);
}

void Entries::enter(Scope& scope, Value slot, Value place, Value padding) const {
  kir::Builder& builder = frame_.builder;
  const int lanes = frame_.schedule.lanes;
  const DType word = builder.kernel().memories[words_[0]].element;
  Value rank = builder.cast(scope.value(terms_.by), word);
  if (padding) rank = where(padding, -1, rank);
  Entry entry{rank};
  if (words_.size() == 2) {
    entry.push_back(builder.cast(place, DType::u32));
  } else if (with_places_) {
    entry[0] = rank << (word == DType::u64 ? 32 : place_bits) | builder.cast(place, word);
  }
  for (Value& part : entry) part = builder.splat(part, lanes);
  store(slot, entry);
  if (with_places_) builder.store(keys_, slot, builder.splat(scope.value(terms_.key), lanes));
}

Entry Entries::load(Value slot) const {
  Entry entry;
  for (const kir::MemoryId word : words_) entry.push_back(frame_.builder.load(word, slot, frame_.schedule.lanes));
  return entry;
}

void Entries::store(Value slot, const Entry& entry) const {
  for (std::size_t k = 0; k < words_.size(); ++k) frame_.builder.store(words_[k], slot, entry[k]);
}

void Entries::order(Entry& a, Entry& b, Value falling) {
  Value swaps = b[0] < a[0];
  if (a.size() == 2) swaps = swaps | (equal(a[0], b[0]) & (b[1] < a[1]));
  if (falling) swaps = swaps ^ falling;
  for (std::size_t k = 0; k < a.size(); ++k) {
    const Value first = where(swaps, b[k], a[k]);
    b[k] = where(swaps, a[k], b[k]);
    a[k] = first;
  }
}

StoreValues Entries::finish(Scope& scope, const Entry& entry, const std::function<Value(Value)>& slot_of) const {
  kir::Builder& builder = frame_.builder;
  if (with_places_) {
    const Value place = builder.cast(entry.back(), DType::i32) & ((1 << place_bits) - 1);
    return terms_.finish(scope, builder.gather(keys_, slot_of(place)), place);
  }
  // An integer's rank is the integer with some bits flipped, so ranking a rank gives the integer back.
  // A scope of its own cannot find the rank of a key that was hoisted.
  Scope again(frame_, Share{});
  again.define(terms_.key, builder.cast(entry[0], key_type_));
  return terms_.finish(scope, builder.cast(again.value(terms_.by), key_type_), {});
}

}  // namespace accy::jit
