// Saturates with the JIT's budget, and turns a selection of forms back into a program.
#include "jit/extract/optimizer.hpp"

#include <algorithm>

#include <accy/ir/saturate.hpp>

#include "jit/extract/algorithms.hpp"
#include "jit/extract/folder.hpp"
#include "jit/extract/pricing.hpp"
#include "jit/extract/scopes.hpp"
#include "jit/extract/selection.hpp"
#include "jit/plan/lifetimes.hpp"
#include "jit/text.hpp"

namespace accy::jit {
namespace {

using ir::no_node;
using ir::Node;
using ir::NodeId;

// Both budgets are linear in the program, and leave every rule a turn at every node.
std::int64_t fuel_for(const Program& program) { return 100'000 + 400 * std::ssize(program.nodes); }
std::uint32_t room_for(const Program& program) { return 512 + 4 * static_cast<std::uint32_t>(program.nodes.size()); }

/// Writes out the chosen forms, depth first from the statements.
class ProgramWriter {
 public:
  ProgramWriter(const Program& written, const ir::EGraph& graph, const Selection& selection)
      : written_(written), graph_(graph), selection_(selection), positions_(graph.nodes.size, no_node) {}

  Program write() && {
    std::vector<ir::Statement> statements = written_.statements;
    for (ir::Statement& statement : statements) {
      if (statement.target != no_node) statement.target = write_target(statement.target);
      statement.value = write_value(statement.value);
    }
    return {written_.signature, std::move(nodes_), std::move(statements)};
  }

 private:
  NodeId append(const Node& node) {
    nodes_.push_back(node);
    return static_cast<NodeId>(nodes_.size() - 1);
  }

  NodeId write_value(NodeId id) {
    const NodeId root = graph_.find(id);
    for (std::vector<NodeId> path{root}; positions_[root] == no_node;) {
      Node node = graph_.nodes.items[selection_.forms[path.back()]];
      NodeId missing = no_node;
      for (int k = 0; k < 3 && node.operands[k] != no_node && missing == no_node; ++k) {
        const NodeId operand = graph_.find(node.operands[k]);
        node.operands[k] = positions_[operand];
        if (node.operands[k] == no_node) missing = operand;
      }
      if (missing != no_node) {
        path.push_back(missing);
      } else {
        positions_[path.back()] = append(node);
        path.pop_back();
      }
    }
    return positions_[root];
  }

  /// A target is a place rather than a value, so it keeps the views that were written.
  NodeId write_target(NodeId id) {
    Node node = written_.nodes[id];
    if (node.op == ir::Op::read) return write_value(id);
    node.operands[0] = write_target(node.operands[0]);
    if (node.operands[1] != no_node) node.operands[1] = write_value(node.operands[1]);
    return append(node);
  }

  const Program& written_;
  const ir::EGraph& graph_;
  const Selection& selection_;
  std::vector<NodeId> positions_;
  std::vector<Node> nodes_;
};

/// The rules that made the chosen nodes, and those that let nodes of the program be dropped for others of it.
std::vector<std::string_view> rules_behind(const ir::EGraph& graph, const Selection& selection) {
  std::vector<std::string_view> names;
  const auto note = [&](ir::RuleId rule) {
    if (rule != ir::no_rule && std::ranges::count(names, ir::rule_name(rule)) == 0)
      names.push_back(ir::rule_name(rule));
  };
  for (NodeId id = 0; id < graph.nodes.size; ++id) {
    const NodeId leader = graph.find(id);
    if (!selection.computed[leader]) continue;
    const NodeId chosen = selection.forms[leader];
    const Node& node = graph.nodes.items[chosen];
    const bool is_derived = chosen >= graph.written() && node.op != ir::Op::literal;
    // A product on tensor cores also owes its form to whatever made the same product without them.
    const Node& own = graph.nodes.items[id];
    if (node.op == ir::Op::tensor_product && own.op == ir::Op::einsum && own.payload == node.payload &&
        std::ranges::equal(own.operands, node.operands))
      note(graph.links.items[id].made_by);
    if (id == chosen && is_derived) note(graph.links.items[id].made_by);
    if (id != chosen && id < graph.written() && (!is_derived || id != leader)) note(graph.links.items[id].rewritten_by);
  }
  return names;
}

[[noreturn]] void refuse(const Program& program, const DeviceProfile& profile) {
  std::string lacking = "an operation";
  for (const Node& node : program.nodes) {
    if (!profile.supports(node.dtype)) lacking = text(node.dtype);
    if (!profile.supports(node.math)) lacking = text("Math::", node.math);
  }
  fail(ErrorCode::capability_mismatch, '"', program.signature->name, "\" needs ", lacking, ", which ",
       profile.identity.empty() ? "the device" : profile.identity, " does not support");
}

}  // namespace

Optimizer::Optimizer(const Program& program, const ir::EGraphView& embedded) : written_(program) {
  adopt(std::make_shared<ir::EGraph>(program.nodes, embedded, room_for(program)));
}

void Optimizer::adopt(std::shared_ptr<ir::EGraph> graph) {
  const StopReason reason = ir::Saturation<Folder>(*graph, fuel_for(written_)).run();
  add_algorithms(*graph);
  summary_ = graph->summary(reason);
  if (depends_on_shapes(*graph)) {
    const std::span<const Node> nodes = graph->nodes.view();
    all_forms_ =
        std::make_shared<Program>(Program{written_.signature, {nodes.begin(), nodes.end()}, written_.statements});
  }
  graph_ = std::move(graph);
}

Optimizer Optimizer::specialized(std::span<const ScalarFact> facts) const {
  std::vector<ir::Membership> members;
  members.reserve(graph_->nodes.size);
  for (NodeId id = 0; id < graph_->nodes.size; ++id) members.push_back(graph_->membership(id));
  const ir::EGraphView saved{graph_->nodes.view().subspan(graph_->written()), members};
  auto graph = std::make_shared<ir::EGraph>(written_.nodes, saved, room_for(written_));

  for (NodeId id = 0; id < graph->written(); ++id) {
    const Node& node = written_.nodes[id];
    if (node.op != ir::Op::scalar) continue;
    const auto fact = std::ranges::find(facts, node.payload, &ScalarFact::scalar);
    if (fact == facts.end()) continue;
    graph->merge(id, graph->add({.op = ir::Op::literal, .dtype = node.dtype, .payload = fact->bits}, ir::known_scalar));
    graph->links.items[id].rewritten_by = ir::known_scalar;
  }
  graph->rebuild();

  Optimizer copy = *this;
  copy.adopt(std::move(graph));
  return copy;
}

Extraction Optimizer::extract(const ExtractionContext& context) const { return extract(context, nullptr); }

std::optional<Extraction> Optimizer::extract_for(const Arguments& arguments, const ExtractionContext& context) const {
  if (!all_forms_) return std::nullopt;
  Shapes shapes;
  try {
    shapes = infer_shapes(*all_forms_, arguments);
  } catch (const Error&) {
    return std::nullopt;  // If the fault is the caller's, the program as written reports it.
  }
  return extract(context, &shapes);
}

Extraction Optimizer::extract(const ExtractionContext& context, const Shapes* shapes) const {
  const DeviceProfile conservative;
  const DeviceProfile& profile = context.profile != nullptr ? *context.profile : conservative;
  std::vector<ClassId> roots;
  for (const ir::Statement& statement : written_.statements) {
    if (statement.kind != ir::StatementKind::check) roots.push_back(graph_->find(statement.value));
  }
  const auto selection =
      select_forms(price_forms(*graph_, *written_.signature, profile, shapes), roots, context, shapes != nullptr);
  if (!selection) refuse(written_, profile);
  Program chosen = ProgramWriter(written_, *graph_, *selection).write();
  // A class such as that of `(a + i) - i` has forms that need a variable, yet may be used outside its binder. They are
  // priced higher, so they are seldom chosen.
  const Scopes scopes(chosen.nodes);
  const auto is_open = [&](const ir::Statement& statement) {
    return !scopes.is_closed(statement.value) || (statement.target != no_node && !scopes.is_closed(statement.target));
  };
  if (chosen.is_per_thread() ? !Lifetimes(chosen).are_kept() : std::ranges::any_of(chosen.statements, is_open)) {
    return {written_, {}, selection->cost};
  }
  return {std::move(chosen), rules_behind(*graph_, *selection), selection->cost};
}

}  // namespace accy::jit
