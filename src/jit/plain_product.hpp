// A matrix product with no prologue and no epilogue, in the terms that vendors' libraries take.
#pragma once

#include <cstdint>
#include <tuple>

#include <accy/ir/dtype.hpp>

namespace accy::jit {

/// Its rows, or its columns, are contiguous and do not overlap. Sizes count elements.
struct PlainMatrix {
  std::uint32_t word = 0;  ///< The argument word that holds its address.
  DType dtype = DType::f32;
  bool by_columns = false;
  std::int64_t pitch = 0;
  std::int64_t batch_stride = 0;
  int alignment = 0;  ///< Of every batch's address, in bytes.

  [[nodiscard]] auto key() const { return std::tie(word, dtype, by_columns, pitch, batch_stride, alignment); }
};

/// Every extent and pitch fits 31 bits. The result lies by rows, and overlaps neither factor.
struct PlainProduct {
  int batches = 1;
  int rows = 1;
  int columns = 1;
  int depth = 1;
  PlainMatrix left{};
  PlainMatrix right{};
  PlainMatrix result{};
  bool allows_tf32 = false;
  std::uint32_t workspace_word = 0;  ///< If the library asks for a workspace. It is aligned to 256 bytes.

  [[nodiscard]] auto key() const {
    return std::tuple_cat(std::tie(batches, rows, columns, depth, allows_tf32, workspace_word), left.key(), right.key(),
                          result.key());
  }
};

/// A library that has been opened. It lasts as long as the process.
struct VendorLibrary {
  const char* name = "";
  std::uint64_t version = 0;  ///< Changes with the library's release.
  bool takes_halves = false;  ///< Beside f32 and f64. They are summed in f32, and give their own type or f32.
  std::int64_t workspace_bytes = 0;
};

}  // namespace accy::jit
