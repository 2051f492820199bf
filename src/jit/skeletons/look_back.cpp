// Walks back over the records of a row, a subgroup's width at a time.
#include "jit/skeletons/look_back.hpp"

#include <algorithm>

#include "jit/schedule/scans.hpp"
#include "jit/skeletons/team_scan.hpp"

namespace accy::jit {

LookBack::LookBack(Frame& frame)
    : frame_(frame), builder_(frame.builder), records_(frame, ScanParts(scan_of(frame.stage)).elements.size()) {}

/// The subgroup reads a window of records that ends where the walk has got to, one in each thread. The thread that
/// finds a whole prefix calls `finish` with the running total before `piece`.
void LookBack::walk(const Scanner& scanner, Value piece, const Recompute& recompute,
                    const std::function<void(const Partial&)>& finish) {
  const int width = frame_.schedule.subgroup;
  const int patience = frame_.schedule.ledger.value().patience;
  const Value lane = builder_.thread_id();
  const Value zero = constant_like(lane, 0);
  const kir::Local window_end = builder_.local(piece);
  const kir::Local polls = builder_.local(zero);
  const kir::Local walking = builder_.local(builder_.integer({}, 1));
  const Carried passed(scanner.start_total(1));

  const auto step = [&] {
    const Value theirs = window_end.get() + builder_.cast(lane - width, frame_.index_type);
    const Partial empty = scanner.start_total(1);
    const Records::Record record = records_.read(ticket() - piece + maximum(theirs, 0), empty);
    const Value cover = where(theirs < 0, +whole_prefix, record.mark);

    // The walk stops at the last record that is not the total of one piece. Its place and cover travel as one number.
    Value stop = where(equal(cover, +one_piece), zero, (lane + 1) * 4 + cover);
    for (int distance = 1; distance < width; distance *= 2) stop = maximum(stop, builder_.shuffle_xor(stop, distance));
    const Value first_passed = stop >> 2;
    const Value found = not_equal(stop & +whole_prefix, 0);
    const Value blocked = not_equal(stop, 0) & ~found;

    const auto advance = [&] {
      const Partial mine = scanner.or_identity(scanner.finish_total(record.parts), lane >= first_passed);
      passed.set(scanner.add_before_total(scan_subgroup(scanner, mine, lane, width).total, passed.get()));
      window_end.set(window_end.get() + builder_.cast(first_passed - width, frame_.index_type));
      walking.set(~found);
      builder_.if_(found & equal(lane + 1, first_passed), [&] {
        finish(scanner.add_to_total(choose(theirs < 0, empty, record.parts), scanner.finish_total(passed.get())));
      });
    };
    if (patience == 0) return builder_.if_(~blocked, advance);

    polls.set(where(blocked, polls.get() + 1, 0));
    builder_.if_(~blocked | (polls.get() >= patience), [&] {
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
  builder_.if_(publishes, [&] { records_.publish(one_piece, alone); });
  builder_.if_(frame_.thread() < frame_.schedule.subgroup,
               [&] { walk(scanner, piece, recompute, [&](const Partial& before) { mailbox.store(first, before); }); });
  builder_.barrier();
  const Partial before = mailbox.load(first);
  builder_.if_(publishes, [&] { records_.publish(whole_prefix, scanner.add_to_total(before, own)); });
  return scanner.finish_total(before);
}

}  // namespace accy::jit
