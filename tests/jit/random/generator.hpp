// Makes seeded random programs, with buffers laid out at random in one block of memory.
#pragma once

#include <cstdint>
#include <vector>

#include "jit/program.hpp"

namespace accy::testing {

struct RandomBuffer {
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
  std::int64_t offset = 0;  ///< Of its first element in the block, in elements.
};

/// Every buffer has the one element type, and holds small whole numbers. The program keeps its floating-point values
/// whole and small too, so any grouping of a reduction gives the same bits.
struct RandomCase {
  jit::Program program;
  DType dtype = DType::i32;
  std::vector<RandomBuffer> buffers;  ///< Without the results.
  std::vector<detail::Bits> block;
  std::vector<detail::Bits> scalars;
};

enum class Repertoire : std::uint8_t {
  arrays,      ///< Elementwise ops, views and reductions.
  algorithms,  ///< Those, and reads by index, loops, scans, sorts and scatters, on smaller arrays. None faults.
  products,    ///< Those of `arrays`, and products and attention.
};

RandomCase random_case(std::uint32_t seed, Repertoire repertoire);

}  // namespace accy::testing
