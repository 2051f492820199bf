// A program that owns its data.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <accy/ir/program.hpp>

namespace accy::jit {

using namespace detail;

/// What a kernel takes and gives. All forms of one program share it.
class Signature {
 public:
  explicit Signature(const ir::ProgramView& view);
  Signature(const Signature&) = delete;
  Signature& operator=(const Signature&) = delete;

  std::string name;
  Math math;
  std::vector<ir::BufferParameter> buffers;
  std::vector<ir::ScalarParameter> scalars;
  ir::GroupSize group;
  std::vector<ir::SharedParameter> shared;

 private:
  std::vector<std::string> names_;
};

struct Program {
  static Program copy_of(const ir::ProgramView& view);
  [[nodiscard]] ir::ProgramView view() const;
  [[nodiscard]] bool is_per_thread() const { return view().is_per_thread(); }

  std::shared_ptr<const Signature> signature;
  std::vector<ir::Node> nodes;
  std::vector<ir::Statement> statements;
};

/// Such as `max(%3, axes 1)`.
std::string describe(const Signature& signature, const ir::Node& node);

/// One line for each node and statement.
std::string to_string(const Program& program);

}  // namespace accy::jit
