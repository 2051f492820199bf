// Runs a program's statements in order, evaluating each node once the statements that it reads from have run.
#include "judge/interpreter.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "jit/text.hpp"
#include "judge/arrays.hpp"
#include "judge/threads.hpp"
#include "judge/values.hpp"

namespace accy::judging {
namespace {

using ir::Op;

class Interpreter {
 public:
  Interpreter(const ir::ProgramView& program, std::vector<Array> buffers, std::span<const Bits> scalars)
      : program_(program), buffers_(std::move(buffers)), scalars_(scalars), values_(program.nodes, buffers_, scalars) {}

  std::vector<Array> run(const Observer& observe, int subgroup_size) && {
    explaining("a call", [&] { check_arguments(); });
    if (program_.is_per_thread()) {
      explaining("a call", [&] { run_threads(program_, buffers_, scalars_, subgroup_size); });
      return std::move(buffers_);
    }
    buffers_.resize(program_.buffers.size());
    const std::vector<std::uint32_t> stages = find_stages();
    for (std::size_t stage = 0; stage <= program_.statements.size(); ++stage) {
      for (ir::NodeId id = 0; id < stages.size(); ++id) {
        const ir::Node& node = program_.nodes[id];
        if (stages[id] != stage) continue;
        explaining(info(node.op).name, [&] { values_.evaluate_if_closed(id); });
        if (observe) observe(id, values_);
      }
      if (stage < program_.statements.size()) explaining("a store", [&] { execute(program_.statements[stage]); });
    }
    return std::move(buffers_);
  }

 private:
  template <class Step>
  void explaining(std::string_view what, Step step) const {
    try {
      step();
    } catch (const Error& error) {
      fail(error.code(), what, " in \"", program_.name, "\": ", error.what());
    }
  }

  void check_arguments() const {
    const std::size_t expected =
        std::count_if(program_.buffers.begin(), program_.buffers.end(),
                      [](const auto& buffer) { return buffer.role != ir::BufferRole::result; });
    if (buffers_.size() != expected || scalars_.size() != program_.scalars.size()) {
      fail(ErrorCode::invalid_argument, "it takes ", expected, " buffers and ", program_.scalars.size(), " scalars");
    }
    for (std::size_t k = 0; k < expected; ++k) {
      const ir::BufferParameter& declared = program_.buffers[k];
      const Array& given = buffers_[k];
      if (given.dtype != declared.dtype || given.shape.size() != declared.rank ||
          count_of(given.shape) != std::ssize(given.elements)) {
        fail(ErrorCode::invalid_argument, declared.name, " is not a whole ", declared.dtype, " array of rank ",
             int{declared.rank});
      }
      for (int axis = 0; axis < declared.rank; ++axis) {
        if (declared.extents[axis] == dyn || declared.extents[axis] == given.shape[axis]) continue;
        fail(ErrorCode::shape_mismatch, declared.name, " is ", given.shape, ", and its axis ", axis, " must be ",
             declared.extents[axis]);
      }
    }
  }

  /// For each node, how many statements run before it.
  [[nodiscard]] std::vector<std::uint32_t> find_stages() const {
    std::vector<std::uint32_t> stages;
    for (const ir::Node& node : program_.nodes) {
      std::uint32_t stage = node.op == Op::read ? ir::read_token(node) : 0;
      for (const ir::NodeId operand : node.operands) {
        if (operand != ir::no_node) stage = std::max(stage, stages.at(operand));
      }
      stages.push_back(stage);
    }
    return stages;
  }

  /// The target's views, applied to the positions of the buffer's elements in place of their values.
  [[nodiscard]] Array positions(ir::NodeId target, const Array& buffer) const {
    if (target != ir::no_node && program_.nodes[target].op != Op::read) {
      const ir::Node& node = program_.nodes[target];
      return view(node, positions(node.operands[0], buffer), values_[node.operands[1]]);
    }
    Array all{DType::u64, buffer.shape, std::vector<Bits>(buffer.elements.size())};
    std::iota(all.elements.begin(), all.elements.end(), Bits{0});
    return all;
  }

  void execute(const ir::Statement& statement) {
    Array& buffer = buffers_.at(statement.buffer);
    if (program_.buffers[statement.buffer].role == ir::BufferRole::result) {
      buffer = values_[statement.value];
      return;
    }
    const Array written = positions(statement.target, buffer);
    const Array value = broadcast(values_[statement.value], written.shape);
    if (statement.kind == ir::StatementKind::check) return;
    std::vector<bool> seen(buffer.elements.size());
    for (std::size_t k = 0; k < written.elements.size(); ++k) {
      const Bits position = written.elements[k];
      if (seen[position]) fail(ErrorCode::invalid_argument, "the target holds an element twice");
      seen[position] = true;
      buffer.elements[position] = value.elements[k];
    }
  }

  const ir::ProgramView& program_;
  std::vector<Array> buffers_;
  std::span<const Bits> scalars_;
  Values values_;
};

}  // namespace

std::vector<Array> interpret(const ir::ProgramView& program, std::vector<Array> buffers, std::span<const Bits> scalars,
                             const Observer& observe, int subgroup_size) {
  return Interpreter(program, std::move(buffers), scalars).run(observe, subgroup_size);
}

}  // namespace accy::judging
