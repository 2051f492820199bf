// Runs a program's statements in order, evaluating each node once the statements that it reads from have run.
#include "judge/interpreter.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "jit/text.hpp"
#include "judge/arrays.hpp"

namespace accy::judge {
namespace {

using ir::Op;

class Interpreter {
 public:
  Interpreter(const ir::ProgramView& program, std::vector<Array> buffers, std::span<const Bits> scalars)
      : program_(program), buffers_(std::move(buffers)), scalars_(scalars), values_(program.nodes.size()) {}

  std::vector<Array> run() && {
    explaining("a call", [&] { check_arguments(); });
    buffers_.resize(program_.buffers.size());
    const std::vector<std::uint32_t> stages = find_stages();
    for (std::size_t stage = 0; stage <= program_.statements.size(); ++stage) {
      for (std::size_t id = 0; id < stages.size(); ++id) {
        const ir::Node& node = program_.nodes[id];
        if (stages[id] == stage) explaining(info(node.op).name, [&] { values_[id] = evaluate(node); });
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

  /// An absent operand is the empty list.
  [[nodiscard]] const Array& operand(const ir::Node& node, int k) const {
    return node.operands[k] == ir::no_node ? empty_list_ : values_[node.operands[k]];
  }

  [[nodiscard]] Array evaluate(const ir::Node& node) const {
    const Array& first = operand(node, 0);
    switch (node.op) {
      case Op::literal: return {node.dtype, {}, {node.payload}};
      case Op::scalar: return {node.dtype, {}, {scalars_[node.payload]}};
      case Op::read: return buffers_.at(ir::read_buffer(node));
      case Op::extent: return {DType::i64, {}, {to_bits(first.shape.at(node.payload))}};
      case Op::list: {
        Array list = operand(node, 1);
        list.elements.insert(list.elements.begin(), first.elements.at(0));
        ++list.shape[0];
        return list;
      }
      default: break;
    }
    if (info(node.op).op_class == ir::OpClass::view) return view(node, first, operand(node, 1));
    if (info(node.op).op_class == ir::OpClass::reduction) return reduce(node, first);
    const Array* const operands[] = {&first, &operand(node, 1), &operand(node, 2)};
    return map(node, std::span(operands).first(info(node.op).arity));
  }

  /// The target's views, applied to the positions of the buffer's elements in place of their values.
  [[nodiscard]] Array positions(ir::NodeId target, const Array& buffer) const {
    if (target != ir::no_node && program_.nodes[target].op != Op::read) {
      const ir::Node& node = program_.nodes[target];
      return view(node, positions(node.operands[0], buffer), operand(node, 1));
    }
    Array all{DType::u64, buffer.shape, std::vector<Bits>(buffer.elements.size())};
    std::iota(all.elements.begin(), all.elements.end(), Bits{0});
    return all;
  }

  void execute(const ir::Statement& statement) {
    Array& buffer = buffers_.at(statement.buffer);
    if (program_.buffers[statement.buffer].role == ir::BufferRole::result) {
      buffer = values_.at(statement.value);
      return;
    }
    const Array written = positions(statement.target, buffer);
    const Array value = broadcast(values_.at(statement.value), written.shape);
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
  std::vector<Array> values_;
  Array empty_list_{DType::i64, {0}, {}};
};

}  // namespace

std::vector<Array> interpret(const ir::ProgramView& program, std::vector<Array> buffers,
                             std::span<const Bits> scalars) {
  return Interpreter(program, std::move(buffers), scalars).run();
}

}  // namespace accy::judge
