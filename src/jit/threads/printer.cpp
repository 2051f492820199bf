// Names each outcome after its statement, as `$3`, and leaves the tuples of operands out.
#include "jit/threads/printer.hpp"

#include <accy/ir/threads.hpp>

#include "jit/plan/variables.hpp"
#include "jit/text.hpp"
#include "jit/wording.hpp"

namespace accy::jit {
namespace {

using ir::StatementKind;

std::string words_for(const Program& program, std::size_t at) {
  const ir::Statement& statement = program.statements[at];
  std::vector<std::string> operands;
  for (const ir::NodeId id : members(program, statement.value)) operands.insert(operands.end(), text("%", id));
  const std::string given = text("$", at, " = ");
  std::string element;
  if (ir::accesses_array(statement.kind)) {
    const Signature& signature = *program.signature;
    const ir::BufferParameter& array =
        statement.is_shared ? signature.shared[statement.buffer].array : signature.buffers[statement.buffer];
    for (int axis = 0; axis < array.rank; ++axis) element += text(axis > 0 ? ", " : "", operands[axis]);
    element = text(printable(array.name), "(", element, ")");
    operands.erase(operands.begin(), operands.begin() + array.rank);
  }
  const std::string_view op = statement.op == ir::Op::literal ? "exchange" : info(statement.op).name;
  switch (statement.kind) {
    case StatementKind::load: return given + element;
    case StatementKind::write: return text(element, " <- ", operands[0]);
    case StatementKind::atomic: return text(given, "atomic ", op, " of ", element, " with ", operands[0]);
    case StatementKind::compare_exchange:
      return text(given, "atomic exchange of ", element, " with ", operands[1], " if it is ", operands[0]);
    case StatementKind::variable: return text("var $", at, " <- ", operands[0]);
    case StatementKind::get: return text(given, "var $", statement.buffer);
    case StatementKind::set: return text("var $", statement.buffer, " <- ", operands[0]);
    case StatementKind::barrier: return "barrier";
    case StatementKind::shuffle: return text(given, operands[0], " in lane ", operands[1]);
    case StatementKind::ballot: return text(given, "ballot of ", operands[0]);
    case StatementKind::combine: return text(given, "subgroup ", op, " of ", operands[0]);
    case StatementKind::if_begin: return text("if ", operands[0]);
    case StatementKind::for_begin: return text("for ", given, operands[0], " below ", operands[1], " by ", operands[2]);
    case StatementKind::while_begin: return "loop";
    case StatementKind::if_else: return "else";
    case StatementKind::while_test: return text("leave unless ", operands[0]);
    default: return "end";
  }
}

}  // namespace

std::string thread_listing(const Program& program) {
  constexpr std::string_view own[] = {"local_id(0)", "local_id(1)", "local_id(2)", "group_id(0)",  "group_id(1)",
                                      "group_id(2)", "lane_id",     "subgroup_id", "subgroup_size"};
  std::string out;
  std::string indent = "  ";
  ir::NodeId next = 0;
  for (std::size_t at = 0; at < program.statements.size(); ++at) {
    const ir::Statement& statement = program.statements[at];
    for (; next <= statement.value; ++next) {
      const ir::Node& node = program.nodes[next];
      if (node.op == ir::Op::tuple || node.op == ir::Op::nothing) continue;
      out += text(indent, "%", next, ": ", node.dtype, " = ",
                  node.op == ir::Op::outcome  ? text("$", node.payload)
                  : node.op == ir::Op::thread ? text(own[node.payload])
                                              : describe(*program.signature, node),
                  "\n");
    }
    if (ir::closes_block(statement.kind)) indent.resize(indent.size() - 2);
    out += text(indent, words_for(program, at), "\n");
    if (ir::opens_block(statement.kind)) indent += "  ";
  }
  return out;
}

}  // namespace accy::jit
