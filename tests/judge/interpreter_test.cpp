// The reference interpreter on programs that are built node by node.
#include "judge/interpreter.hpp"

#include <gtest/gtest.h>

#include "support/devices.hpp"

namespace accy::judging {
namespace {

using ir::NodeId;
using ir::Op;
using std::vector;
using testing::throws;

Array ints(vector<std::int64_t> shape, const vector<int>& values) { return Array::of(std::move(shape), values); }

/// A program whose first parameter is `x`, an `InOut` of [[0, 1, 2], [3, 4, 5]].
class Interpreter : public ::testing::Test {
 protected:
  NodeId node(Op op, int rank, NodeId a = ir::no_node, NodeId b = ir::no_node, std::uint64_t payload = 0,
              DType dtype = DType::i32) {
    nodes.push_back({op, dtype, static_cast<std::uint8_t>(rank), Math::exact, false, {a, b, ir::no_node}, payload});
    return nodes.size() - 1;
  }
  NodeId with_axes(Op op, int rank, NodeId a, std::uint64_t axes, DType dtype = DType::i32) {
    return node(op, rank, a, ir::no_node, axes, dtype);
  }
  NodeId leaf(Op op, int rank, std::uint64_t payload, DType dtype = DType::i32) {
    return with_axes(op, rank, ir::no_node, payload, dtype);
  }
  NodeId x() { return leaf(Op::read, 2, ir::read_payload(0, statements.size())); }
  NodeId list(const vector<std::int64_t>& values) {
    NodeId rest = ir::no_node;
    for (auto value = values.rbegin(); value != values.rend(); ++value) {
      rest = node(Op::list, 0, leaf(Op::literal, 0, to_bits(*value), DType::i64), rest, 0, DType::i64);
    }
    return rest;
  }
  NodeId columns(std::int64_t begin, std::int64_t end, std::int64_t step = 1) {
    return node(Op::slice, 2, x(), list({begin, end, step}), 1);
  }

  [[nodiscard]] vector<Array> run() const {
    const ir::ScalarParameter scalar[] = {{"ten", DType::i32}};
    const Bits ten[] = {10};
    return interpret({"sample", Math::exact, buffers, scalar, nodes, statements}, {ints({2, 3}, {0, 1, 2, 3, 4, 5})},
                     ten);
  }
  Array returned(NodeId value) {
    buffers.push_back({"result", ir::BufferRole::result, nodes[value].dtype, nodes[value].rank});
    statements.push_back({.buffer = static_cast<std::uint32_t>(buffers.size() - 1), .value = value});
    return run().back();
  }

  vector<ir::BufferParameter> buffers{{"x", ir::BufferRole::in_out, DType::i32, 2}};
  vector<ir::Node> nodes;
  vector<ir::Statement> statements;
};

TEST_F(Interpreter, Broadcasts) {
  EXPECT_EQ(returned(node(Op::multiply, 2, x(), leaf(Op::scalar, 0, 0))), ints({2, 3}, {0, 10, 20, 30, 40, 50}));
  EXPECT_EQ(returned(node(Op::subtract, 2, columns(2, 3), x())), ints({2, 3}, {2, 1, 0, 2, 1, 0}));
  EXPECT_EQ(returned(node(Op::broadcast_with, 2, columns(0, 1), x())), ints({2, 3}, {0, 0, 0, 3, 3, 3}));
}

TEST_F(Interpreter, Views) {
  EXPECT_EQ(returned(with_axes(Op::permute, 2, x(), 0x01)), ints({3, 2}, {0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(returned(with_axes(Op::flip, 2, x(), 0b01)), ints({2, 3}, {3, 4, 5, 0, 1, 2}));
  EXPECT_EQ(returned(columns(-3, 3, 2)), ints({2, 2}, {0, 2, 3, 5}));
  EXPECT_EQ(returned(node(Op::reshape, 2, x(), list({-1, 2}))).shape, (vector<std::int64_t>{3, 2}));
  EXPECT_EQ(returned(with_axes(Op::expand_dims, 4, x(), 0b1010)).shape, (vector<std::int64_t>{2, 1, 3, 1}));
  EXPECT_EQ(returned(with_axes(Op::squeeze, 1, columns(1, 2), 0b10)), ints({2}, {1, 4}));
  EXPECT_EQ(returned(node(Op::broadcast_to, 3, columns(1, 2), list({1, 2, 2}))), ints({1, 2, 2}, {1, 1, 4, 4}));
  EXPECT_EQ(returned(with_axes(Op::extent, 0, x(), 1, DType::i64)).elements, vector<Bits>{3});
}

TEST_F(Interpreter, Reduces) {
  EXPECT_EQ(returned(with_axes(Op::sum, 2, x(), 0b01)), ints({1, 3}, {3, 5, 7}));
  EXPECT_EQ(returned(with_axes(Op::min, 2, x(), 0b10)), ints({2, 1}, {0, 3}));
  EXPECT_EQ(returned(with_axes(Op::argmax, 2, x(), 0b11, DType::i64)).elements, vector<Bits>{5});
  EXPECT_EQ(returned(with_axes(Op::prod, 2, columns(0, 0), 0b10)), ints({2, 1}, {1, 1}));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"max in \"sample\"", "[2, 0]"},
                     [&] { returned(with_axes(Op::max, 2, columns(0, 0), 0b10)); }));
}

TEST_F(Interpreter, RunsStatementsInOrder) {
  const NodeId before = x();
  statements.push_back({.target = columns(1, 3), .value = columns(0, 2)});
  statements.push_back({.kind = ir::StatementKind::check, .value = leaf(Op::scalar, 0, 0)});
  EXPECT_EQ(returned(node(Op::subtract, 2, before, x())), ints({2, 3}, {0, 1, 1, 0, 1, 1}));
  EXPECT_EQ(run().front(), ints({2, 3}, {0, 0, 1, 3, 3, 4}));
}

TEST_F(Interpreter, RefusesAValueThatDoesNotFit) {
  statements.push_back({.kind = ir::StatementKind::check, .target = columns(0, 1), .value = x()});
  EXPECT_TRUE(throws(ErrorCode::shape_mismatch, {"[2, 3]", "[2, 1]"}, [&] { (void)run(); }));
}

TEST_F(Interpreter, RefusesASliceOutOfRange) {
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"-4"}, [&] { returned(columns(-4, 1)); }));
}

TEST_F(Interpreter, RefusesWrongArguments) {
  buffers[0].extents[1] = 4;
  EXPECT_TRUE(throws(ErrorCode::shape_mismatch, {"x is [2, 3]"}, [&] { (void)run(); }));
  buffers[0].dtype = DType::f32;
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"f32"}, [&] { (void)run(); }));
}

}  // namespace
}  // namespace accy::judging
