// What a scheduler needs to do the work of one stage by several stages of its own making.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "jit/schedule/accesses.hpp"
#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// Collects launches in the order in which they run.
class Sequence {
 public:
  Sequence(const ScheduleContext& context, Temporaries& temporaries) : context(context), temporaries(temporaries) {}

  const ScheduleContext& context;
  Temporaries& temporaries;

  void add(Launch launch) { describe_accesses(launches_.emplace_back(std::move(launch)), context); }

  /// Schedules a stage as its family does when left to itself, but for `tuning`.
  void add(Terms& terms, const Tuning& tuning = {}) {
    ScheduleContext plain = context.for_helper();
    plain.tuning = tuning;
    plain.may_split = true;
    for (Launch& launch : schedule(prune(terms.stage()), plain, temporaries)) launches_.push_back(std::move(launch));
  }

  std::vector<Launch> take() { return std::move(launches_); }

 private:
  std::vector<Launch> launches_;
};

using ScanOperator = std::function<std::vector<TermId>(std::span<const TermId> left, std::span<const TermId> right)>;

/// Adds a `scan` term along the reduced axis, and gives its results.
inline std::vector<TermId> add_scan(Terms& terms, ir::ScanKind kind, const std::vector<TermId>& elements,
                                    const std::vector<TermId>& identities, const ScanOperator& combine) {
  Term scan{.kind = TermKind::scan, .dtype = terms[elements[0]].dtype, .payload = static_cast<std::uint64_t>(kind)};
  std::vector<TermId> left;
  std::vector<TermId> right;
  for (const TermId element : elements) {
    left.push_back(terms.parameter(terms[element].dtype, scan.level));
    right.push_back(terms.parameter(terms[element].dtype, scan.level));
  }
  for (const std::vector<TermId>& run : {elements, identities, left, right, combine(left, right)}) {
    scan.inputs.insert(scan.inputs.end(), run.begin(), run.end());
  }
  const TermId added = terms.add(std::move(scan));
  std::vector<TermId> results(elements.size());
  for (std::size_t k = 0; k < results.size(); ++k) results[k] = terms.project(added, k, terms[elements[k]].dtype);
  return results;
}

}  // namespace accy::jit
