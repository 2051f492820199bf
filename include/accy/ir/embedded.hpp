// The part of saturation that the C++ compiler does, within limits that need no compiler flag.
#pragma once

#include <cstdint>
#include <span>

#include <accy/ir/egraph.hpp>
#include <accy/ir/list.hpp>
#include <accy/ir/saturate.hpp>

namespace accy::detail::ir {

inline constexpr std::int64_t compile_time_fuel = 3000;
inline constexpr std::uint32_t compile_time_room = 128;

/// Merely entering a longer program would take more time than the fuel is meant to allow.
inline constexpr std::uint32_t max_embedded_nodes = 512;

template <std::uint32_t Added, std::uint32_t Members>
struct PackedEGraph {
  /// The same graph with other capacities.
  template <std::uint32_t OtherAdded, std::uint32_t OtherMembers>
  [[nodiscard]] constexpr PackedEGraph<OtherAdded, OtherMembers> resized() const {
    return {{added.items, added.size}, {members.items, members.size}, summary};
  }

  [[nodiscard]] constexpr EGraphView view() const { return {added.view(), members.view()}; }

  Packed<Node, Added> added;
  Packed<Membership, Members> members;
  EGraphSummary summary;
};

using EmbeddedEGraph = PackedEGraph<compile_time_room, max_embedded_nodes + compile_time_room>;

constexpr EmbeddedEGraph embed(std::span<const Node> program, std::int64_t fuel = compile_time_fuel) {
  EmbeddedEGraph packed;
  if (program.size() > max_embedded_nodes) {
    packed.summary = {program.size(), program.size(), false, StopReason::out_of_fuel};
    return packed;
  }
  EGraph graph(program, {}, compile_time_room);
  packed.summary = graph.summary(Saturation(graph, fuel).run());
  for (NodeId id = 0; id < graph.nodes.size; ++id) {
    if (id >= graph.written()) packed.added.items[packed.added.size++] = graph.nodes.items[id];
    packed.members.items[packed.members.size++] = graph.membership(id);
  }
  return packed;
}

}  // namespace accy::detail::ir
