// Both scans join ever longer spans of threads, so their results are grouped pairwise or nearly so.
#include "jit/skeletons/team_scan.hpp"

#include <algorithm>

namespace accy::jit {
namespace {

/// The most totals that a thread reads in one round.
constexpr int widest_round = 16;

}  // namespace

Scanned scan_subgroup(const Scanner& scanner, const Partial& own, Value lane, int width) {
  Scanned scanned{scanner.identity(own[0].lanes()), own};
  auto& [before, total] = scanned;
  for (int span = 1; span < width; span *= 2) {
    const Partial other = each_part(total, [&](Value part) { return part.builder->shuffle_xor(part, span); });
    const Value later = not_equal(lane & span, 0);
    before = choose(later, span == 1 ? other : scanner.combine(other, before), before);
    const Partial left = choose(later, other, total);
    total = scanner.combine(left, choose(later, total, other));
  }
  return scanned;
}

Scanned scan_runs(Frame& frame, const Scanner& scanner, const Team& team, const Partial& own, int width) {
  kir::Builder& builder = frame.builder;
  const Schedule& schedule = frame.schedule;
  const int lanes = own[0].lanes();
  const int runs = schedule.team / width;
  Scanned scanned{scanner.identity(lanes), own};
  if (runs == 1) return scanned;

  const PartialArray mailbox(frame, own, std::int64_t{schedule.threads} / width * lanes);
  const int stride = schedule.across ? schedule.threads / schedule.team : 1;
  const Value run = frame.divide(team.member(), {width});
  const Value cell = frame.divide(frame.thread(), {width});
  // Spans of this many runs already agree on their total.
  for (int span = 1; span < runs; span *= widest_round) {
    if (span > 1 || !schedule.resident) builder.barrier();
    builder.if_(equal(team.member() & (width - 1), 0), [&] { mailbox.store(cell * lanes, scanned.total); });
    builder.barrier();

    const int reach = span * widest_round;
    const bool may_be_missing = runs > reach && runs % reach != 0;
    const Value first = runs > reach ? run & -reach : frame.index(0);
    Partial earlier = scanner.identity(lanes);
    for (int offset = 0; offset < std::min(runs, reach); offset += span) {
      const Value other = first + offset;
      const Value from = cell + ((may_be_missing ? minimum(other, runs - 1) : other) - run) * stride;
      const Partial theirs =
          scanner.or_identity(mailbox.load(from * lanes, lanes), may_be_missing ? other < runs : Value{});
      if (offset > 0) earlier = choose(other <= run, scanned.total, earlier);
      scanned.total = offset == 0 ? theirs : scanner.combine(scanned.total, theirs);
    }
    scanned.before = span == 1 ? earlier : scanner.combine(earlier, scanned.before);
  }
  return scanned;
}

}  // namespace accy::jit
