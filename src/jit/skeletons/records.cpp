// Each 32-bit word of a record holds 30 bits of its parts, and above them its mark. A word is written and read whole,
// and has one value for each mark, so a record whose words agree on the mark is sound in whatever order they arrived.
// That is why no fence is needed.
#include "jit/skeletons/records.hpp"

#include <algorithm>

#include "jit/kir/math/bits.hpp"

namespace accy::jit {
namespace {

using ir::Op;

constexpr int digit_bits = Ledger::bits_per_word;

Value shifted(Op op, Value bits, int count) {
  return count == 0 ? bits : bits.builder->unchecked(op, bits, constant_like(bits, count));
}

/// Some bits of one part, and their place in a record. The parts follow each other without gaps.
struct Field {
  std::size_t part;
  int from;
  std::size_t word;
  int to;
  int width;
};

/// The parts after the first `exact` are rounding errors.
std::vector<Field> fields_of(const Partial& parts, std::size_t exact) {
  std::vector<Field> fields;
  int place = 0;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    const int end = 8 * size_of(parts[part].element());
    for (int from = end - Ledger::kept_bits(parts[part].element(), part >= exact); from < end;) {
      const int width = std::min(end - from, digit_bits - place % digit_bits);
      fields.push_back({part, from, static_cast<std::size_t>(place / digit_bits), place % digit_bits, width});
      from += width;
      place += width;
    }
  }
  return fields;
}

/// `width` bits of an unsigned number, as a u32.
Value bits_at(Value number, int first, int width) {
  return number.builder->cast(shifted(Op::shift_right, number, first), DType::u32) & ((1 << width) - 1);
}

Partial as_unsigned(const Partial& parts) {
  return each_part(parts, [](Value part) {
    return part.element() == DType::boolean ? part.builder->cast(part, DType::u8) : kir::math::as_unsigned(part);
  });
}

Partial parts_of(const std::vector<Value>& words, const Partial& like, std::size_t exact) {
  kir::Builder& builder = *like.front().builder;
  Partial parts = each_part(as_unsigned(like), [](Value bits) { return constant_like(bits, 0); });
  for (const Field& field : fields_of(like, exact)) {
    Value& bits = parts[field.part];
    const Value more = builder.cast(bits_at(words[field.word], field.to, field.width), bits.element());
    bits = bits | shifted(Op::shift_left, more, field.from);
  }
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const DType type = like[k].element();
    parts[k] = type == DType::boolean ? builder.cast(parts[k], type) : builder.bit_cast(parts[k], type);
  }
  return parts;
}

}  // namespace

Records::Records(Frame& frame, std::size_t exact)
    : builder_(frame.builder),
      ledger_(frame.schedule.ledger.value()),
      exact_(exact),
      memory_(builder_.declare({.element = DType::u32, .word = ledger_.view, .coherent = true})) {
  const kir::MemoryId mailbox = frame.scratch(DType::u32, 1);
  const Value first = frame.index(0);
  builder_.if_(equal(frame.thread(), 0), [&] {
    builder_.store(mailbox, first, builder_.atomic(Op::add, memory_, first, builder_.integer({DType::u32}, 1)));
  });
  builder_.barrier();
  ticket_ = builder_.cast(builder_.load(mailbox, first), frame.index_type);
}

Value Records::start_of(Value ticket) const { return ticket * ledger_.pitch + Ledger::line_words; }

void Records::publish(int mark, const Partial& parts) const {
  std::vector<Value> words(ledger_.record_words, builder_.integer({DType::u32}, std::int64_t{mark} << digit_bits));
  const Partial bits = as_unsigned(parts);
  for (const Field& field : fields_of(parts, exact_)) {
    Value& word = words[field.word];
    word = word | shifted(Op::shift_left, bits_at(bits[field.part], field.from, field.width), field.to);
  }
  const int lanes = ledger_.words_at_once();
  for (int at = 0; at < ledger_.record_words; at += lanes) {
    builder_.store(memory_, start_of(ticket_) + at, builder_.pack(std::span(&words[at], lanes)), {}, {4 * lanes});
  }
}

Records::Record Records::read(Value ticket, const Partial& like) const {
  std::vector<Value> words;
  const int lanes = ledger_.words_at_once();
  for (int at = 0; at < ledger_.record_words; at += lanes) {
    const Value vector = builder_.load(memory_, start_of(ticket) + at, lanes, {}, {4 * lanes});
    for (int lane = 0; lane < lanes; ++lane) words.push_back(builder_.extract(vector, lane));
  }
  // The marks are single bits, so words that disagree leave 0.
  Value common = words[0];
  for (const Value word : words) common = common & word;
  return {builder_.cast(shifted(Op::shift_right, common, digit_bits), DType::i32), parts_of(words, like, exact_)};
}

}  // namespace accy::jit
