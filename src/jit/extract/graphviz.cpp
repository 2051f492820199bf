// A class is a box with one cell for each of its forms. Values flow down, from a class to the forms that use it.
#include "jit/extract/graphviz.hpp"

#include <map>
#include <set>
#include <tuple>
#include <vector>

#include <accy/ir/egraph.hpp>
#include <accy/ir/rules.hpp>

#include "jit/text.hpp"
#include "jit/wording.hpp"

namespace accy::jit {
namespace {

using ir::no_node;
using ir::Node;
using ir::NodeId;

constexpr std::string_view marked_fill = "#cfe8d5";
constexpr std::string_view marked_line = "#1b7038";
constexpr std::string_view other_line = "#a6adb4";

auto identity_of(const Node& node) {
  const bool swaps = commutes(node.op) && node.operands[1] < node.operands[0];
  return std::tuple(node.op, node.dtype, node.rank, node.math, node.keep_order, node.payload,
                    node.operands[swaps ? 1 : 0], node.operands[swaps ? 0 : 1], node.operands[2]);
}

class Drawing {
 public:
  Drawing(const ir::EGraph& graph, const Program& extracted)
      : graph_(graph), extracted_(extracted), is_marked_(graph.nodes.size), numbers_(graph.nodes.size) {
    std::map<decltype(identity_of({})), NodeId> forms;
    for (NodeId id = 0, count = 0; id < graph.nodes.size; ++id) {
      if (graph.find(id) == id) numbers_[id] = count++;
      if (!graph.links.items[id].duplicate) forms[identity_of(graph.nodes.items[id])] = id;
    }
    for (Node node : extracted.nodes) {
      for (NodeId& operand : node.operands) operand = operand != no_node ? classes_[operand] : no_node;
      const NodeId form = forms.at(identity_of(node));
      is_marked_[form] = true;
      classes_.push_back(graph.find(form));
    }
  }

  [[nodiscard]] std::string of_class(NodeId leader) const {
    std::string cells;
    std::string edges;
    for (NodeId id = leader; id != no_node; id = graph_.links.items[id].next_member) {
      if (graph_.links.items[id].duplicate) continue;
      cells += cell(id);
      // The cell names its operands, so an arrow that repeats another or leads back to its own box would only clutter.
      const auto& operands = graph_.nodes.items[id].operands;
      for (const NodeId operand : std::set<NodeId>(std::begin(operands), std::end(operands))) {
        if (operand != no_node && operand != leader)
          edges += edge(operand, text("c", numbers_[leader], ":f", id, ":n"), is_marked_[id]);
      }
    }
    const Node& node = graph_.nodes.items[leader];
    return text("  c", numbers_[leader],
                " [label=<<table border=\"0\" cellborder=\"1\" cellspacing=\"0\" cellpadding=\"5\" color=\"",
                other_line, "\"><tr><td bgcolor=\"#f1f3f5\"><b>%", numbers_[leader], "</b><br/><font point-size=\"9\">",
                node.dtype, "[", int{node.rank}, "]</font></td>", cells, "</tr></table>>];\n", edges);
  }

  [[nodiscard]] std::string of_store(std::size_t position) const {
    const ir::Statement& statement = extracted_.statements[position];
    if (statement.kind == ir::StatementKind::check) return "";
    const std::string label = statement.kind == ir::StatementKind::store
                                  ? text("store to ", extracted_.signature->buffers[statement.buffer].name)
                                  : text("statement ", position);
    return text("  s", position, " [shape=box, style=\"rounded,filled\", margin=\"0.15,0.08\", color=\"", marked_line,
                "\", fontcolor=white, label=<", escape_markup(label), ">];\n",
                edge(classes_[statement.value], text("s", position), true));
  }

 private:
  [[nodiscard]] std::string cell(NodeId id) const {
    Node node = graph_.nodes.items[id];
    for (NodeId& operand : node.operands) operand = operand != no_node ? numbers_[operand] : no_node;
    const ir::RuleId rule = graph_.links.items[id].made_by;
    return text("<td port=\"f", id, "\"", is_marked_[id] ? text(" bgcolor=\"", marked_fill, "\"") : "",
                "><font color=\"", is_marked_[id] ? "black" : "#687078", "\">",
                escape_markup(describe(*extracted_.signature, node)), " </font>",
                rule != ir::no_rule
                    ? text("<br/><font point-size=\"9\" color=\"#687078\"><i>", ir::rule_name(rule), "</i></font>")
                    : "",
                "</td>");
  }

  [[nodiscard]] std::string edge(NodeId from, std::string_view to, bool is_marked) const {
    return text("  c", numbers_[from], " -> ", to, " [color=\"", is_marked ? marked_line : other_line, "\", ",
                is_marked ? "penwidth=1.6, weight=4" : "style=dashed", "];\n");
  }

  const ir::EGraph& graph_;
  const Program& extracted_;
  std::vector<bool> is_marked_;
  std::vector<NodeId> numbers_;  ///< Of each leader's class, without gaps.
  std::vector<NodeId> classes_;  ///< Of each extracted node.
};

}  // namespace

std::string to_graphviz(const ir::EGraph& graph, const Program& extracted, std::string_view title) {
  const Drawing drawing(graph, extracted);
  std::string out =
      text("digraph egraph {\n  graph [fontname=Helvetica, fontsize=13, labelloc=t, ranksep=0.4, label=<<b>",
           escape_markup(title),
           "</b><br/><font point-size=\"11\">Each box holds equal forms of one value. Green ones were "
           "extracted. Italics name the rule that made a form.<br/> </font>>];\n"
           "  node [fontname=Helvetica, fontsize=12, shape=plain];\n  edge [arrowsize=0.6];\n");
  for (NodeId id = 0; id < graph.nodes.size; ++id) out += graph.find(id) == id ? drawing.of_class(id) : "";
  for (std::size_t position = 0; position < extracted.statements.size(); ++position) out += drawing.of_store(position);
  return out + "}\n";
}

}  // namespace accy::jit
