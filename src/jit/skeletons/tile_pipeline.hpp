// The parts of a group in which one thread copies tiles in the background, and squads of subgroups multiply them.
#pragma once

#include <functional>

#include "jit/kir/matrices.hpp"
#include "jit/skeletons/tile_reader.hpp"

namespace accy::jit {

/// Gives each thread its role. The last squad only copies, and hands most of its registers to the others.
void split_roles(Frame& frame, const std::function<void()>& copy, const std::function<void(Value squad)>& multiply);

/// Tiles of a load that `is_mappable`. In shared memory one is blocks of lines, as many as its lines' length needs.
class MappedTiles {
 public:
  /// If they are `shared` by a pair of groups, each copies half of the lines for both.
  MappedTiles(Frame& frame, const TileSource& source, bool shared = false);

  [[nodiscard]] int elements() const { return source_.own_length * source_.step_length; }
  [[nodiscard]] int bytes() const { return elements() / line_ * kir::tile_line_bytes; }
  [[nodiscard]] int block_elements() const { return lines_ * line_; }
  /// Of an element in a tile, before the pieces of its line are permuted.
  [[nodiscard]] int offset(int own, int step) const;

  /// `outer` gives a position to every other axis of the load.
  void copy(const Scope& outer, Value own, Value step, kir::MemoryId memory, Value place, Value signal) const;

 private:
  Frame& frame_;
  TileSource source_;
  int line_;
  int lines_;
  bool shared_;
  std::uint32_t map_;
};

/// Buffers that are filled and used in turn. Each has a signal for when it is full, and one for when it is empty.
class Ring {
 public:
  /// If it is `shared` by a pair of groups, a buffer is empty only when it is so in both.
  Ring(Frame& frame, int buffers, bool shared = false);

  /// A thread's place in the ring.
  class Cursor {
   public:
    explicit Cursor(const Ring& ring);

    /// Waits until the next buffer is empty, and has `copy` fill it with so many bytes.
    void fill(int bytes, const std::function<void(Value buffer, Value signal)>& copy);
    /// Waits until all buffers are empty. Only then may a group end, if the other of its pair releases them too.
    void drain();
    /// Waits until the next buffer is full, and gives its number.
    Value take();
    /// Every subgroup that multiplies must do so for each buffer that it took, if that is to be filled again.
    void release(Value buffer, Value condition = {});

   private:
    Value advance();

    const Ring& ring_;
    kir::Matrices matrices_;
    kir::Local buffer_;
    kir::Local parity_;
  };

 private:
  Frame& frame_;
  int buffers_;
  bool shared_;
  int full_;
  int empty_;
};

}  // namespace accy::jit
