// What a candidate variant takes for granted, and how it is scheduled.
#pragma once

#include <cstdint>
#include <vector>

#include <accy/ir/dtype.hpp>

#include "jit/schedule/tuning.hpp"

namespace accy::jit {

/// The fields of a call are the extents of its buffers, in order, and then its scalars.
struct Fact {
  std::uint32_t field = 0;
  detail::Bits value = 0;

  friend bool operator==(const Fact&, const Fact&) = default;
};

struct Assumptions {
  std::vector<Fact> facts;  ///< By rising field.
  Tuning tuning{};

  friend bool operator==(const Assumptions&, const Assumptions&) = default;
};

}  // namespace accy::jit
