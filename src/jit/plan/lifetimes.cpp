// Matches the markers of blocks, then passes once from operands to users and once back.
#include "jit/plan/lifetimes.hpp"

#include <algorithm>

#include <accy/ir/threads.hpp>

#include "jit/plan/variables.hpp"

namespace accy::jit {

Lifetimes::Lifetimes(const Program& program)
    : program_(program), exists_(program.nodes.size()), used_(program.nodes.size(), {~std::uint32_t{0}, 0}) {
  const auto count = static_cast<std::uint32_t>(program.statements.size());
  ends_.assign(count + 1, count);
  std::vector<std::uint32_t> open{count};
  std::vector<std::uint32_t> block_of(count);  // For a statement that opens a block, that block.
  for (std::uint32_t at = 0; at < count; ++at) {
    const ir::Statement& statement = program.statements[at];
    if (ir::closes_block(statement.kind)) {
      ends_[open.back()] = at;
      open.pop_back();
    }
    if (ir::opens_block(statement.kind)) open.push_back(at);
    block_of[at] = open.back();
    used_[statement.value] = {std::min(used_[statement.value].first, at), at};
  }

  for (ir::NodeId id = 0; id < program.nodes.size(); ++id) {
    const ir::Node& node = program.nodes[id];
    Span& span = exists_[id];
    if (node.op == ir::Op::outcome)
      span = {static_cast<std::uint32_t>(node.payload) + 1, ends_[block_of[node.payload]]};
    for_each_source(node, [&](ir::NodeId source, int /*k*/) {
      span = {std::max(span.first, exists_[source].first), std::min(span.last, exists_[source].last)};
    });
  }
  for (auto id = static_cast<ir::NodeId>(program.nodes.size()); id-- > 0;) {
    for_each_source(program.nodes[id], [&](ir::NodeId source, int /*k*/) {
      used_[source] = {std::min(used_[source].first, used_[id].first), std::max(used_[source].last, used_[id].last)};
    });
  }
}

bool Lifetimes::are_kept() const {
  for (std::uint32_t at = 0; at < program_.statements.size(); ++at) {
    const Span span = exists_[program_.statements[at].value];
    if (at < span.first || at > span.last) return false;
  }
  return true;
}

std::vector<ir::NodeId> Lifetimes::needed_before(std::uint32_t opener) const {
  const ir::StatementKind kind = program_.statements[opener].kind;
  const bool repeats = kind == ir::StatementKind::for_begin || kind == ir::StatementKind::while_begin;
  std::vector<ir::NodeId> nodes;
  for (ir::NodeId id = 0; id < program_.nodes.size(); ++id) {
    const bool starts_inside = used_[id].first > opener && used_[id].first < ends_[opener];
    if (ir::is_elementwise(program_.nodes[id].op) && exists_[id].first <= opener && starts_inside &&
        (repeats || used_[id].last > ends_[opener])) {
      nodes.push_back(id);
    }
  }
  return nodes;
}

std::int64_t Lifetimes::nodes_within(std::uint32_t opener) const {
  return std::ranges::count_if(exists_, [&](Span span) { return span.first > opener && span.last <= ends_[opener]; });
}

}  // namespace accy::jit
