// Separates a scheduled stage into what its code depends on, and the arguments that one launch passes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "jit/schedule/schedule.hpp"

namespace accy::kir {
struct Kernel;
}

namespace accy::jit {

/// All that a skeleton sees. It holds nothing of the call that it came from, so code built from it is right for every
/// call that gives an equal blueprint:
///  - a size that is not fixed holds, in place of its value, the argument word that will;
///  - the address of view `k` is in word `k`, and a scalar's payload is its word;
///  - a word that holds a divisor holds it as `encode_divisor` gives it;
///  - a count of row blocks or pieces is a fixed 0 when it takes all that is left of the group's number, which in a
///    product it never does.
struct Blueprint {
  Stage stage;
  Schedule schedule;
  Size row_blocks_divisor{1};
  Size pieces_divisor{1};
  /// If the stage may fault, the word with the address of the `FaultRecord`. Under a loop limit the next holds 2.
  std::uint32_t fault_word = 0;
  /// What one thread of a Group kernel runs. The stage is then empty.
  std::shared_ptr<const kir::Kernel> thread_code{};

  [[nodiscard]] bool may_fault() const { return fault_word != 0; }
  /// Equal exactly for equal blueprints.
  [[nodiscard]] std::string key() const;
};

/// A word to which a launch adds the address of a buffer or the bits of a scalar.
struct Patch {
  std::uint32_t word = 0;
  /// Counts through the kernel's buffers, then the temporaries as one, then the fault record, then its scalars.
  std::uint32_t source = 0;
};

struct Invocation {
  std::int64_t groups = 0;
  std::vector<std::uint64_t> words;
  std::vector<Patch> patches;
  bool brief = false;  ///< For `Stream::launch_brief`.
};

/// For narrow positions, a multiplier in the low half and a shift in the high one: n / d = n * multiplier >> shift for
/// every n below 2^31. Otherwise the divisor itself.
std::uint64_t encode_divisor(std::int64_t divisor, bool narrow);

/// `first_scalar` is the patch source of the kernel's first scalar.
std::pair<Blueprint, Invocation> abstract(Launch launch, std::uint32_t first_scalar);

}  // namespace accy::jit
