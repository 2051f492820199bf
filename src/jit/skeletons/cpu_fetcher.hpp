// Asks early for what a core's rows will read. The hardware does so too, but only a little way ahead of the loads, and
// so lets memory rest whenever the core computes for long, writes out a buffer or moves to another row.
#pragma once

#include "jit/skeletons/scope.hpp"
#include "jit/skeletons/sweep.hpp"

namespace accy::jit {

/// Serves `Schedule::fetched` and `fetched_stores`.
class Fetcher {
 public:
  /// `group` is the outermost scope. It and `share` outlive this.
  Fetcher(Frame& frame, const Scope& group, const Share& share, int rows_of_step = 1);

  /// Asks for what a later step will load in place of this one.
  void fetch_all(Value row, const Step& step) const;
  /// The same for those loads that the step's scope has made.
  void fetch_after(const Scope& used, Value row, const Step& step) const;
  /// The same for the lines that it will write.
  void fetch_targets(Value row, const Step& step) const;
  /// The same for only the lines that these stores will write.
  void fetch_targets(const StoreValues& values, Value row, const Step& step) const;
  /// Asks for the last lines of a later row, which its vectors reach into but need not start in.
  void fetch_ends(Value row) const;

 private:
  template <class Access>
  void ahead(Value row, const Step& step, const Access& access) const;

  Frame& frame_;
  const Scope& group_;
  const Share& share_;
  Value last_row_;
  Value rows_ahead_;
  Value columns_ahead_;
};

}  // namespace accy::jit
