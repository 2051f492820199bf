// Translates a kernel's arguments and memory accesses to SPIR-V, under Vulkan's memory model.
#pragma once

#include <vector>

#include "backends/vulkan/module.hpp"
#include "backends/vulkan/shader_target.hpp"
#include "jit/kir/kernel.hpp"

namespace accy::backends::vulkan {

/// A vector is passed as the ids of its lanes, and is whole only on its way to or from memory.
class Accesses {
 public:
  /// Declares the kernel's memories. The function's body must still be in its first block.
  Accesses(Module& module, const kir::Kernel& kernel, const ShaderTarget& target, bool has_wide_atomics);

  Id first_group();
  /// A 0 of 64 bits that the driver cannot see to be one.
  Id hidden_zero();
  Id argument(Word word, DType type);

  Operands load(const kir::Instruction& access, Id index);
  void store(const kir::Instruction& access, Id index, const Operands& lanes);
  /// An `atomic` or a `compare_exchange`.
  Id atomic(const kir::Instruction& access, const Operands& operands);
  /// The operands that say where a `fragment_load` or `fragment_store` finds its matrix: pointer, order, stride and
  /// memory operands.
  Operands matrix_place(const kir::Instruction& access, Id index);

  void barrier();
  void subgroup_barrier();

 private:
  Id push_constant(Word position);
  Id pointer_at(Id address, kir::Type type, bool read_only);
  /// To a `type` that starts `lane` elements after `index`.
  Id pointer(const kir::Instruction& access, Id index, kir::Type type, int lane = 0);
  Id shared_pointer(kir::MemoryId memory, Id index, bool whole);
  [[nodiscard]] bool goes_by_lane(const kir::Instruction& access) const;
  DType polled_word(kir::Type type);
  Operands poll(const kir::Instruction& access, Id index);
  void publish(const kir::Instruction& access, Id index, const Operands& lanes);
  /// Adds the memory operands of an `OpLoad` or `OpStore` to `operands`.
  Operands qualified(Operands operands, const kir::Instruction& access);

  Module& module_;
  const kir::Kernel& kernel_;
  ArgumentLayout layout_;
  bool has_wide_atomics_;
  Id push_constants_;
  /// For each memory its variable, or if it is global its address.
  std::vector<Id> bases_;
  /// For each memory, whether it is shared and declared as vectors of 16 bytes.
  std::vector<bool> in_vectors_;
};

}  // namespace accy::backends::vulkan
