// The running softmax of 16 queries whose scores and sums a subgroup holds in fragments of the fixed layout.
#pragma once

#include <array>
#include <vector>

#include "jit/kir/matrices.hpp"
#include "jit/skeletons/attention.hpp"
#include "jit/skeletons/tile_reader.hpp"

namespace accy::jit {

/// The tiles of an attention's operands. Their own axes are the features, and they step along the queries or keys.
struct AttentionSources {
  /// Their features are padded to a power of two or, if `multiple` is given, to a multiple of it.
  AttentionSources(const Attention& attention, int multiple = 0);

  TileSource query;
  TileSource key;
  TileSource value;
};

/// Sums that lie side by side.
struct FragmentRow {
  FragmentRow(kir::Matrices& matrices, int columns, int width);

  /// Counts through the elements that a thread has of all of them.
  [[nodiscard]] int size() const { return static_cast<int>(fragments.size()) * each; }
  [[nodiscard]] Value get(int element) const {
    return matrices.fragment_get(fragments[element / each], element % each);
  }
  void set(int element, Value value) const { matrices.fragment_set(fragments[element / each], element % each, value); }

  kir::Matrices& matrices;
  int each;
  std::vector<Value> fragments;
};

class QueryBand {
 public:
  static constexpr int rows = 16;

  /// `top` counts from the first row of the group. Each fragment of its sums has `width` columns.
  QueryBand(Frame& frame, const Attention& attention, const Scope& group, Value top, int width);

  /// Turns the dot products with the keys from `first_key` on into weights, and raises the peaks.
  void weigh(const FragmentRow& dots, Value first_key);
  /// Brings the sums to those peaks, and rounds the weights into `weights()`.
  void prepare(const FragmentRow& dots);
  /// Applies the epilogue, through the subgroup's own patch of that memory.
  void write(kir::MemoryId patches);

  [[nodiscard]] const std::vector<Value>& sums() const { return sums_.fragments; }
  /// Left factors, for 16 keys each.
  [[nodiscard]] const std::vector<Value>& weights() const { return weights_; }

 private:
  /// A thread has elements of two rows.
  struct Row {
    Scope scope;
    Value last_key;
    kir::Local peak;
    kir::Local total;  ///< Over the thread's own columns.
    kir::Local decay;  ///< By which the last `weigh` lowered the earlier weights.
  };

  Value last_key(Value row);
  void score(const FragmentRow& dots, Value first_key);
  void hide(const FragmentRow& dots, Value first_key);
  Value shrink(Value score, Value peak);

  Frame& frame_;
  kir::Builder& builder_;
  kir::Matrices matrices_;
  const Attention& attention_;
  const Scope& group_;
  Value top_;
  Value thread_;  ///< In the subgroup.
  /// The positive number by which the score multiplies the dot product, if that is all it does. Peaks are then kept
  /// without it.
  Value scale_;
  FragmentRow sums_;
  std::vector<Value> weights_;
  std::vector<Row> rows_;
};

}  // namespace accy::jit
