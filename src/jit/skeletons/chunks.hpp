// The vectors that a GPU thread takes in one step.
#pragma once

#include <vector>

#include "jit/skeletons/scope.hpp"

namespace accy::jit {

/// A vector past the end is moved back onto the last one and marked as not valid. It is then loaded and computed like
/// the others, with no branch to hold back their loads, and only its effects are left out.
struct Chunk {
  Scope scope;
  Value valid{};  ///< A scalar; absent when true.
};

/// Computes every chunk before it stores any, so that all loads are in flight together.
inline void store_chunks(Frame& frame, std::vector<Chunk>& chunks, bool per_column, Value allowed = {}) {
  std::vector<StoreValues> values;
  values.reserve(chunks.size());
  for (Chunk& chunk : chunks) values.push_back(chunk.scope.compute_stores(per_column));
  for (std::size_t k = 0; k < chunks.size() && !values[k].empty(); ++k) {
    const auto write = [&] { chunks[k].scope.write(values[k]); };
    const Value condition = kir::both(chunks[k].valid, allowed);
    condition ? frame.builder.if_(condition, write) : write();
  }
}

}  // namespace accy::jit
