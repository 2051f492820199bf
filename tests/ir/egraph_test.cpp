// Hashing, congruence, fuel and resumption, on graphs built by hand.
#include <gtest/gtest.h>

#include <accy/ir/embedded.hpp>
#include <vector>

namespace accy::detail::ir {
namespace {

constexpr Node input(std::uint32_t buffer) {
  return {.op = Op::read, .dtype = DType::i32, .rank = 1, .payload = buffer};
}
constexpr Node number(Bits bits) { return {.op = Op::literal, .dtype = DType::i32, .payload = bits}; }
constexpr Node apply(Op op, NodeId a, NodeId b = no_node, std::uint8_t rank = 1) {
  return {.op = op, .dtype = DType::i32, .rank = rank, .operands = {a, b, no_node}};
}

/// x + 1 + 1 + ..., which the rules can regroup in very many ways.
std::vector<Node> chain(int length) {
  std::vector<Node> nodes{input(0), number(1), apply(Op::add, 0, 1)};
  for (int k = 1; k < length; ++k) nodes.push_back(apply(Op::add, static_cast<NodeId>(nodes.size() - 1), 1));
  return nodes;
}

constexpr Node twice_negated[] = {input(0), apply(Op::negate, 0), apply(Op::negate, 1)};
constexpr EmbeddedEGraph embedded = embed(twice_negated);
static_assert(embedded.summary.saturated && embedded.summary.node_count == 3 && embedded.summary.class_count == 2);
static_assert(rule_name(embedded.members.items[2].rewritten_by) == "double-negation");

TEST(EGraph, EqualNodesAreOneNode) {
  const Node program[] = {input(0), input(1), apply(Op::add, 0, 1), apply(Op::add, 1, 0), apply(Op::subtract, 0, 1)};
  EGraph graph(program, {}, 8);
  EXPECT_EQ(graph.find(3), 2U);
  EXPECT_EQ(graph.add(apply(Op::subtract, 0, 1)), 4U);
  EXPECT_EQ(graph.add(apply(Op::subtract, 1, 0)), 5U);
  EXPECT_EQ(graph.summary(StopReason::saturated).node_count, 5U);
}

TEST(EGraph, NodesOfAnotherTierAreDifferent) {
  Node fast = apply(Op::abs, 0);
  fast.math = Math::fast;
  const Node program[] = {input(0), apply(Op::abs, 0), fast};
  EXPECT_NE(EGraph(program, {}, 0).find(2), 1U);
}

TEST(EGraph, MergingOperandsMergesTheirUsers) {
  const Node program[] = {
      input(0), input(1), apply(Op::abs, 1), apply(Op::abs, 0), apply(Op::bit_not, 3), apply(Op::bit_not, 2)};
  EGraph graph(program, {}, 0);
  EXPECT_NE(graph.find(5), graph.find(4));
  EXPECT_TRUE(graph.merge(0, 1));
  EXPECT_FALSE(graph.merge(1, 0));
  graph.rebuild();
  EXPECT_EQ(graph.find(3), 2U);
  EXPECT_EQ(graph.find(5), 4U);
  EXPECT_EQ(graph.summary(StopReason::saturated).class_count, 3U);
}

TEST(Saturation, FoldsIntegersButLeavesFloatsToTheJit) {
  const Node half{.op = Op::literal, .payload = to_bits(0.5F)};
  const Node program[] = {
      number(6), number(7), apply(Op::multiply, 0, 1, 0), half, {.op = Op::add, .operands = {3, 3, no_node}}};
  EGraph graph(program, {}, 32);
  EXPECT_EQ(Saturation(graph, 1000).run(), StopReason::saturated);
  EXPECT_EQ(graph.find(2), graph.add(number(42)));
  EXPECT_EQ(graph.links.items[graph.find(4)].literal, no_node);
}

TEST(Saturation, SaysWhyItStopped) {
  const std::vector<Node> program = chain(20);
  EGraph thirsty(program, {}, 10'000);
  EXPECT_EQ(Saturation(thirsty, 50).run(), StopReason::out_of_fuel);
  EGraph cramped(program, {}, 20);
  EXPECT_EQ(Saturation(cramped, 1'000'000).run(), StopReason::node_limit);
  EXPECT_LE(cramped.nodes.size, program.size() + 20);
}

TEST(Saturation, ResumingGivesTheSameGraphWhereverItStopped) {
  const std::vector<Node> program = chain(6);
  EGraph whole(program, {}, 1000);
  const EGraphSummary expected = whole.summary(Saturation(whole, 1'000'000).run());
  ASSERT_TRUE(expected.saturated);
  for (std::int64_t fuel = 1; fuel < 600; fuel += 7) {
    const EmbeddedEGraph partial = embed(program, fuel);
    ASSERT_EQ(partial.summary.stop_reason, StopReason::out_of_fuel);
    EGraph resumed(program, partial.view(), 1000);
    EXPECT_EQ(resumed.summary(StopReason::out_of_fuel).node_count, partial.summary.node_count);
    const EGraphSummary finished = resumed.summary(Saturation(resumed, 1'000'000).run());
    EXPECT_EQ(finished.node_count, expected.node_count) << fuel;
    EXPECT_EQ(finished.class_count, expected.class_count) << fuel;
  }
}

}  // namespace
}  // namespace accy::detail::ir
