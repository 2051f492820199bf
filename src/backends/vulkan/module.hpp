// Assembles the words of a SPIR-V module that holds one compute function.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include <spirv/unified1/GLSL.std.450.h>
#include <spirv/unified1/spirv.hpp>

#include <accy/ir/dtype.hpp>

namespace accy::backends::vulkan {

using Word = std::uint32_t;
using Id = Word;
using Operands = std::vector<Word>;

/// Integer types are all unsigned, since it is SPIR-V's instructions that have a sign.
class Module {
 public:
  Module();

  Id new_id() { return next_id_++; }
  void require(spv::Capability capability) { capabilities_.insert(capability); }
  void require(std::string_view extension) { extensions_.insert(extension); }
  void set_mode(spv::ExecutionMode mode, const Operands& values);
  void decorate(Id target, spv::Decoration decoration, const Operands& values = {});

  Id type(DType element, int lanes = 1);
  Id pointer_type(spv::StorageClass storage, Id pointee);
  /// With a `stride` in bytes it may be part of a block.
  Id array_type(Id element, Word count, Word stride = 0);
  /// A structure of one member, which is how memory that the host lays out is typed.
  Id block_type(Id member, bool read_only);
  /// A cooperative matrix of a subgroup. `use` is 0 for a left factor, 1 for a right one and 2 for a sum.
  Id matrix_type(DType element, Word rows, Word columns, Word use);

  Id zeros(Id matrix, DType element);
  Id constant(DType element, detail::Bits bits);
  Id word(Word value) { return constant(DType::u32, value); }

  Id variable(spv::StorageClass storage, Id pointee);

  /// These add to the function's body.
  Id compute(spv::Op op, Id result_type, const Operands& operands);
  Id extended(GLSLstd450 op, Id result_type, const Operands& operands);
  void effect(spv::Op op, const Operands& operands) { write(body_, op, operands); }

  [[nodiscard]] std::vector<Word> finish(std::string_view entry);

 private:
  using Section = std::vector<Word>;

  static void write(Section& section, spv::Op op, const Operands& operands);
  /// A type, or with a `result_type` a constant, that is declared once. `variety` keeps equal declarations apart when
  /// they are decorated differently. Also gives whether it is new.
  std::pair<Id, bool> declare(spv::Op op, Id result_type, const Operands& operands, Word variety = 0);

  Id next_id_ = 1;
  Id function_ = new_id();
  Id library_ = new_id();
  std::set<spv::Capability> capabilities_;
  std::set<std::string_view> extensions_;
  std::map<Operands, Id> declared_;
  Operands interface_;
  Section modes_;
  Section decorations_;
  Section declarations_;
  Section locals_;
  Section body_;
};

}  // namespace accy::backends::vulkan
