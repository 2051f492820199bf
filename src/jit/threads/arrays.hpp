// A thread's reads, writes and atomic operations on buffers and shared arrays.
#pragma once

#include <span>
#include <vector>

#include "jit/threads/thread.hpp"

namespace accy::jit {

class Arrays {
 public:
  explicit Arrays(Thread& thread);

  /// Whether the statement reads an element that nothing changes during the launch.
  [[nodiscard]] bool reads_constant(const ir::Statement& statement) const;
  /// Gives the statement's outcome, if it has one. Its `stray` is set if an index is out of range and that is checked.
  Single access(const ir::Statement& statement, std::span<const Single> operands);

 private:
  struct Array {
    DType dtype = DType::f32;
    const Shape* shape = nullptr;
    const Shape* strides = nullptr;
    bool has_known_strides = true;
    bool narrow = true;  ///< Positions fit in 32 bits.
    kir::MemoryId memory = 0;
    /// The same elements as integers, for atomics that a device lacks. Shared memory has one type, so there it is all.
    kir::MemoryId bits = 0;
  };

  /// An absent `inside` always holds.
  struct Location {
    Value position;
    Value inside{};
    Stray stray{};
  };

  void declare(Array array, kir::Memory memory, std::uint32_t number);
  [[nodiscard]] bool is_native(const ir::Statement& statement, DType type) const;
  Location locate(const Array& array, std::span<const Single> indices);
  Value bits_of(const Single& value, DType type, DType word);
  Value update(const ir::Statement& statement, const Array& array, Value position, std::span<const Single> values);

  Thread& thread_;
  kir::Builder& builder_;
  std::vector<Layout> shared_layouts_;
  std::vector<Array> buffers_;
  std::vector<Array> shared_;
};

}  // namespace accy::jit
