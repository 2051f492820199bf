// Gives work that recurses along a program a stack that is deep enough, whatever the caller's.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>

namespace accy::jit {

/// Work on up to this many nodes, terms or instructions stays on the caller's stack.
inline constexpr std::size_t shallow_size = 256;

/// Runs `work` in a thread whose stack is in proportion to `size`, waits for it, and throws what it throws.
void run_on_own_stack(std::size_t size, const std::function<void()>& work);

template <class Work>
auto with_stack_for(std::size_t size, const Work& work) {
  if (size <= shallow_size) return work();
  std::optional<decltype(work())> result;
  run_on_own_stack(size, [&] { result.emplace(work()); });
  return std::move(*result);
}

}  // namespace accy::jit
