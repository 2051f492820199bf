// Each 32-bit word of a record holds 30 bits of a total, and above them what that total covers. A word is written and
// read whole, and has one value for each cover, so a record whose words agree on the cover is sound in whatever order
// they arrived. That is why no fence is needed.
#include "jit/skeletons/look_back.hpp"

#include <algorithm>

#include "jit/kir/math/bits.hpp"
#include "jit/schedule/scans.hpp"
#include "jit/skeletons/team_scan.hpp"

namespace accy::jit {
namespace {

using ir::Op;

constexpr int digit_bits = Ledger::bits_per_word;

Value shifted(Op op, Value bits, int count) {
  return count == 0 ? bits : bits.builder->unchecked(op, bits, constant_like(bits, count));
}

/// Some bits of one part of a total, and their place in a record. The parts follow each other without gaps.
struct Field {
  std::size_t part;
  int from;
  std::size_t word;
  int to;
  int width;
};

/// The parts after the first `elements` are rounding errors.
std::vector<Field> fields_of(const Partial& total, std::size_t elements) {
  std::vector<Field> fields;
  int place = 0;
  for (std::size_t part = 0; part < total.size(); ++part) {
    const int end = 8 * size_of(total[part].element());
    for (int from = end - Ledger::kept_bits(total[part].element(), part >= elements); from < end;) {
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

Partial as_unsigned(const Partial& total) {
  return each_part(total, [](Value part) {
    return part.element() == DType::boolean ? part.builder->cast(part, DType::u8) : kir::math::as_unsigned(part);
  });
}

Partial total_of(const std::vector<Value>& words, const Partial& like, std::size_t elements) {
  kir::Builder& builder = *like.front().builder;
  Partial total = each_part(as_unsigned(like), [](Value bits) { return constant_like(bits, 0); });
  for (const Field& field : fields_of(like, elements)) {
    Value& bits = total[field.part];
    const Value more = builder.cast(bits_at(words[field.word], field.to, field.width), bits.element());
    bits = bits | shifted(Op::shift_left, more, field.from);
  }
  for (std::size_t k = 0; k < total.size(); ++k) {
    const DType type = like[k].element();
    total[k] = type == DType::boolean ? builder.cast(total[k], type) : builder.bit_cast(total[k], type);
  }
  return total;
}

}  // namespace

LookBack::LookBack(Frame& frame)
    : frame_(frame),
      builder_(frame.builder),
      ledger_(frame.schedule.ledger.value()),
      elements_(ScanParts(scan_of(frame.stage)).elements.size()),
      memory_(builder_.declare({.element = DType::u32, .word = ledger_.view, .coherent = true})) {
  const kir::MemoryId mailbox = frame.scratch(DType::u32, 1);
  const Value first = frame.index(0);
  builder_.if_(equal(frame.thread(), 0), [&] {
    builder_.store(mailbox, first, builder_.atomic(Op::add, memory_, first, builder_.integer({DType::u32}, 1)));
  });
  builder_.barrier();
  ticket_ = builder_.cast(builder_.load(mailbox, first), frame.index_type);
}

Value LookBack::record_start(Value ticket) const { return ticket * ledger_.pitch + Ledger::line_words; }

void LookBack::publish(Cover cover, const Partial& total) {
  std::vector<Value> words(ledger_.record_words, builder_.integer({DType::u32}, std::int64_t{cover} << digit_bits));
  const Partial parts = as_unsigned(total);
  for (const Field& field : fields_of(total, elements_)) {
    Value& word = words[field.word];
    word = word | shifted(Op::shift_left, bits_at(parts[field.part], field.from, field.width), field.to);
  }
  const int lanes = ledger_.words_at_once();
  for (int at = 0; at < ledger_.record_words; at += lanes) {
    builder_.store(memory_, record_start(ticket_) + at, builder_.pack(std::span(&words[at], lanes)), {}, {4 * lanes});
  }
}

LookBack::Record LookBack::read(Value ticket, const Partial& like) {
  std::vector<Value> words;
  const int lanes = ledger_.words_at_once();
  for (int at = 0; at < ledger_.record_words; at += lanes) {
    const Value vector = builder_.load(memory_, record_start(ticket) + at, lanes, {}, {4 * lanes});
    for (int lane = 0; lane < lanes; ++lane) words.push_back(builder_.extract(vector, lane));
  }
  // The covers are single bits, so words that disagree leave `nothing`.
  Value common = words[0];
  for (const Value word : words) common = common & word;
  return {builder_.cast(shifted(Op::shift_right, common, digit_bits), DType::i32), total_of(words, like, elements_)};
}

/// The subgroup reads a window of records that ends where the walk has got to, one in each thread. The thread that
/// finds a whole prefix calls `finish` with the running total before `piece`.
void LookBack::walk(const Scanner& scanner, Value piece, const Recompute& recompute,
                    const std::function<void(const Partial&)>& finish) {
  const int width = frame_.schedule.subgroup;
  const Value lane = builder_.thread_id();
  const Value zero = constant_like(lane, 0);
  const kir::Local window_end = builder_.local(piece);
  const kir::Local polls = builder_.local(zero);
  const kir::Local walking = builder_.local(builder_.integer({}, 1));
  const Carried passed(scanner.start_total(1));

  const auto step = [&] {
    const Value theirs = window_end.get() + builder_.cast(lane - width, frame_.index_type);
    const Partial empty = scanner.start_total(1);
    const Record record = read(ticket_ - piece + maximum(theirs, 0), empty);
    const Value cover = where(theirs < 0, +whole_prefix, record.cover);

    // The walk stops at the last record that is not the total of one piece. Its place and cover travel as one number.
    Value stop = where(equal(cover, +one_piece), zero, (lane + 1) * 4 + cover);
    for (int distance = 1; distance < width; distance *= 2) stop = maximum(stop, builder_.shuffle_xor(stop, distance));
    const Value first_passed = shifted(Op::shift_right, stop, 2);
    const Value found = not_equal(stop & +whole_prefix, 0);
    const Value blocked = not_equal(stop, 0) & ~found;

    const auto advance = [&] {
      const Partial mine = scanner.or_identity(scanner.finish_total(record.total), lane >= first_passed);
      passed.set(scanner.add_before_total(scan_subgroup(scanner, mine, lane, width).total, passed.get()));
      window_end.set(window_end.get() + builder_.cast(first_passed - width, frame_.index_type));
      walking.set(~found);
      builder_.if_(found & equal(lane + 1, first_passed), [&] {
        finish(scanner.add_to_total(choose(theirs < 0, empty, record.total), scanner.finish_total(passed.get())));
      });
    };
    if (ledger_.patience == 0) return builder_.if_(~blocked, advance);

    polls.set(where(blocked, polls.get() + 1, 0));
    builder_.if_(~blocked | (polls.get() >= ledger_.patience), [&] {
      advance();
      builder_.if_rarely(blocked, [&] {
        const Value stalled = window_end.get() - 1;
        const Value length = frame_.size(frame_.schedule.piece_length);
        const Partial total = recompute(stalled * length, (stalled + 1) * length);
        passed.set(scanner.add_before_total(total, passed.get()));
        window_end.set(stalled);
        polls.set(zero);
      });
    });
  };
  builder_.while_([&] { return walking.get(); }, step);
}

Partial LookBack::total_before(const Scanner& scanner, Value piece, const Partial& own, const Recompute& recompute) {
  Partial alone = scanner.start_total(1);
  std::ranges::copy(own, alone.begin());
  const PartialArray mailbox(frame_, alone, 1);
  const Value first = frame_.index(0);
  // One thread writes the record both times, so that the writes reach each word in order.
  const Value publishes = equal(frame_.thread(), 0);
  builder_.if_(publishes, [&] { publish(one_piece, alone); });
  builder_.if_(frame_.thread() < frame_.schedule.subgroup,
               [&] { walk(scanner, piece, recompute, [&](const Partial& before) { mailbox.store(first, before); }); });
  builder_.barrier();
  const Partial before = mailbox.load(first);
  builder_.if_(publishes, [&] { publish(whole_prefix, scanner.add_to_total(before, own)); });
  return scanner.finish_total(before);
}

}  // namespace accy::jit
