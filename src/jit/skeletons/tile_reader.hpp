// Brings tiles of a term into shared memory, with all threads of a group. The term's prologue runs on the way.
#pragma once

#include <vector>

#include "jit/skeletons/scope.hpp"

namespace accy::jit {

/// A tile keeps its place along the term's own axis, and moves along the other in steps.
struct TileSource {
  Factor factor;  ///< Its depth is the axis of the steps.
  std::size_t own_axis = 0;
  std::size_t step_axis = 0;
  int own_length = 0;
  int step_length = 0;
  /// Whether what lies past the end of the own axis must be zeros. Otherwise it repeats other elements.
  bool pads = false;
};

/// The distances between a tile's elements in shared memory, of which one is 1.
struct TileStrides {
  int own = 1;
  int step = 1;
};

class TileReader {
 public:
  /// The registers of a tile that is on its way.
  using Fetched = std::vector<Value>;

  /// `outer` gives a position to every other axis of the term.
  TileReader(Frame& frame, const Scope& outer, const TileSource& source, Value own_begin, Value own_end,
             kir::MemoryId memory, TileStrides strides);

  /// Starts to bring the tile at `step` to `place`. With an `end`, what lies from there on is zeros.
  Fetched fetch(Value place, Value step, Value end = {});
  /// Finishes that, unless the factor is copied in the background.
  void put(Value place, const Fetched& fetched);

 private:
  /// A vector of this thread. Its offsets are from the thread's first one.
  struct Vector {
    std::size_t scope = 0;
    int own = 0;
    int step = 0;
  };

  [[nodiscard]] Value place_of(Value place, const Vector& vector) const;

  Frame& frame_;
  TileSource source_;
  kir::MemoryId memory_;
  TileStrides strides_;
  Value own_;
  Value step_;
  std::vector<Scope> scopes_;  ///< One for each position along the own axis.
  std::vector<Value> inside_;  ///< Likewise; absent unless it pads.
  std::vector<Vector> vectors_;
};

}  // namespace accy::jit
