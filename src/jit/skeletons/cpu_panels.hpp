// How the inner loop of a product on cores gets its factors: from packed panels, or from where they are.
#pragma once

#include <optional>
#include <vector>

#include "jit/skeletons/scope.hpp"

namespace accy::jit {

/// Positions along an axis. The end is exclusive.
struct Span {
  Value begin;
  Value end;

  [[nodiscard]] Value length() const { return end - begin; }
};

/// The left factor of one strip of rows over one block of the depth, in the type of the sum.
class LeftStrip {
 public:
  /// Emits the packing, if there is any. Rows past the end repeat the last.
  LeftStrip(Frame& frame, const Scope& group, kir::MemoryId panel, Span rows, Span depth);
  static kir::MemoryId declare(Frame& frame);

  /// `lanes` elements of a row, from `k + step` places into the block.
  Value read(int row, Value k, int step, int lanes = 1) const;

 private:
  void pack_along_depth(const Scope& group, Span rows) const;
  void pack_along_rows(const Scope& group, Span rows) const;

  Frame& frame_;
  const Product& product_;
  kir::MemoryId panel_;
  Span depth_;
  std::vector<Scope> rows_;  ///< If it is not packed.
};

/// The right factor of a group's columns over one block of the depth, in the type of the sum.
class RightBlock {
 public:
  /// Emits the packing, if there is any.
  RightBlock(Frame& frame, const Scope& group, Span columns, Span depth);

  /// The vectors of the part that starts at `column`, `k + step` places into the block. Unless `ragged`, it ends within
  /// the columns.
  std::vector<Value> across(Value column, Value k, int step, bool ragged) const;
  /// For dot products: a vector along the depth for each column of that part. Columns past the end repeat the last.
  std::vector<Value> along(Value column, Value k, Value mask) const;

 private:
  [[nodiscard]] Value place(Value panel, Value k) const;
  void pack_along_columns() const;
  void pack_in_runs() const;
  void pack_transposing() const;

  Frame& frame_;
  const Product& product_;
  const Scope& group_;
  Span columns_;
  Span depth_;
  kir::MemoryId panels_ = 0;
};

/// Walks over the block that comes next, and asks for one cache line of it at each step.
class Lookahead {
 public:
  Lookahead(Frame& frame, const Scope& group, const Factor& factor, std::size_t own_axis, Span own, Span depth);

  void step() const;

 private:
  Frame& frame_;
  const Scope& group_;
  const Term* load_;  ///< Null if there is nothing to fetch.
  std::size_t inner_axis_;
  std::size_t outer_axis_;
  Span inner_;
  Span outer_;
  Value outer_step_;
  kir::Local along_;
  kir::Local across_;
};

/// Fetches all of a strip of a left factor that is read in place, whose innermost loop has no time for a `Lookahead`.
void fetch_strip(Frame& frame, const Scope& group, Span rows, Span depth);

}  // namespace accy::jit
