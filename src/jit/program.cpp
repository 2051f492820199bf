// Copies and prints programs.
#include "jit/program.hpp"

#include <accy/ir/binders.hpp>
#include <accy/ir/products.hpp>

#include "jit/text.hpp"
#include "jit/threads/printer.hpp"
#include "jit/wording.hpp"

namespace accy::jit {

Signature::Signature(const ir::ProgramView& view)
    : name(view.name),
      math(view.math),
      buffers(view.buffers.begin(), view.buffers.end()),
      scalars(view.scalars.begin(), view.scalars.end()),
      group(view.group),
      shared(view.shared.begin(), view.shared.end()) {
  names_.reserve(buffers.size() + scalars.size() + shared.size());  // The views below must stay valid.
  for (auto& buffer : buffers) buffer.name = names_.emplace_back(buffer.name);
  for (auto& scalar : scalars) scalar.name = names_.emplace_back(scalar.name);
  for (auto& each : shared) each.array.name = names_.emplace_back(each.array.name);
}

Program Program::copy_of(const ir::ProgramView& view) {
  return {std::make_shared<Signature>(view),
          {view.nodes.begin(), view.nodes.end()},
          {view.statements.begin(), view.statements.end()}};
}

ir::ProgramView Program::view() const {
  return {signature->name, signature->math, signature->buffers, signature->scalars,
          nodes,           statements,      signature->group,   signature->shared};
}

namespace {

/// The labels of a product, as an equation of `einsum`.
std::string equation(const Program& program, const ir::Node& product) {
  std::string out;
  for (int k = 0; k < 2; ++k) {
    for (int axis = 0; axis < program.nodes[product.operands[k]].rank; ++axis)
      out += static_cast<char>('a' + label_of(product, k, axis));
    out += k == 0 ? "," : "->";
  }
  for (int label = 0; label < product.rank; ++label) out += static_cast<char>('a' + label);
  return out;
}

}  // namespace

std::string describe(const Signature& signature, const ir::Node& node) {
  if (node.op == ir::Op::literal) return element_text(node.dtype, node.payload);
  if (node.op == ir::Op::scalar) return printable(signature.scalars[node.payload].name);
  if (node.op == ir::Op::read) {
    const auto token = ir::read_token(node);
    return text(printable(signature.buffers[ir::read_buffer(node)].name),
                token != 0 ? text(" after statement ", token) : "");
  }
  if (node.op == ir::Op::variable)
    return text("variable ", ir::variable_position(node), " of binder ", ir::binder_number(node));
  std::string line = text(info(node.op).name, "(");
  for (int k = 0; k < info(node.op).arity && node.operands[k] != ir::no_node; ++k) {
    line += text(k > 0 ? ", %" : "%", node.operands[k]);
  }
  if (ir::is_binder(node.op)) line += text(", binder ", ir::binder_number(node));
  if (node.op == ir::Op::scan) {
    constexpr std::string_view kinds[] = {"inclusive", "exclusive", "total"};
    line += text(", axis ", ir::scan_axis(node), ", ", kinds[static_cast<int>(ir::scan_kind(node))]);
  } else if (node.op == ir::Op::element) {
    constexpr std::string_view choices[] = {"zero", "clamp", "wrap", "fault"};
    line += text(", ", choices[node.payload]);
  } else if (node.op == ir::Op::sort || node.op == ir::Op::argsort) {
    line += text(", axis ", ir::sort_axis(node), ir::sort_descends(node) ? ", descending" : "");
  } else if (node.op == ir::Op::attend) {
    line += is_causal(node) ? ", causal" : "";
  } else if (node.op == ir::Op::project) {
    line += text(", result ", node.payload);
  } else if (node.op == ir::Op::extent || node.op == ir::Op::slice) {
    line += text(", axis ", node.payload);
  } else if (node.op == ir::Op::permute) {
    line += ", axes";
    for (int axis = 0; axis < node.rank; ++axis) line += text(" ", (node.payload >> (4 * axis)) & 15U);
  } else if (node.payload != 0 && !ir::is_binder(node.op) && !is_product(node.op)) {
    line += ", axes";
    for (int axis = 0; axis < max_rank; ++axis) line += ((node.payload >> axis) & 1U) != 0 ? text(" ", axis) : "";
  }
  return line + ")";
}

std::string to_string(const Program& program) {
  if (program.is_per_thread()) return thread_listing(program);
  std::string out;
  for (std::size_t id = 0; id < program.nodes.size(); ++id) {
    const ir::Node& node = program.nodes[id];
    out += text("  %", id, ": ", node.dtype, "[", int{node.rank}, "] = ", describe(*program.signature, node),
                is_product(node.op) ? text(" as ", equation(program, node)) : "", "\n");
  }
  for (const ir::Statement& statement : program.statements) {
    if (statement.kind == ir::StatementKind::check) continue;
    out += text("  ", printable(program.signature->buffers[statement.buffer].name),
                statement.target != ir::no_node ? text(" through %", statement.target) : "", " <- %", statement.value,
                "\n");
  }
  return out;
}

}  // namespace accy::jit
