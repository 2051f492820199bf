// Groups run one after another. Within a group, all threads that reach a statement run it, in order, before any runs
// the next. That is one of the orders that a device may take, and in it a barrier has nothing left to do.
#include "judge/threads.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include <accy/ir/threads.hpp>

#include "jit/text.hpp"
#include "judge/arrays.hpp"
#include "judge/elements.hpp"

namespace accy::judging {
namespace {

using ir::NodeId;
using ir::Op;
using ir::StatementKind;
using Threads = std::vector<std::int64_t>;
using Counts = std::array<std::int64_t, ir::group_dimensions>;

std::int64_t signed_value(Bits bits) { return from_bits<std::int64_t>(bits); }

std::int64_t coordinate(std::int64_t number, const Counts& counts, std::size_t dimension) {
  for (std::size_t k = 0; k < dimension; ++k) number /= counts.at(k);
  return number % counts.at(dimension);
}

class GroupRun {
 public:
  GroupRun(const ir::ProgramView& program, std::vector<Array>& buffers, std::span<const Bits> scalars,
           int subgroup_size)
      : program_(program),
        buffers_(buffers),
        scalars_(scalars),
        subgroup_size_(subgroup_size),
        counts_{signed_value(scalars[0]), signed_value(scalars[1]), signed_value(scalars[2])},
        steps_(program.statements.size()),
        values_(program.nodes.size()) {
    std::vector<std::size_t> open;
    for (std::size_t at = 0; at < steps_.size(); ++at) {
      if (ir::closes_block(program.statements[at].kind)) {
        steps_[open.back()].end = at;
        open.pop_back();
      }
      if (ir::opens_block(program.statements[at].kind)) open.push_back(at);
      prepare(steps_[at], program.statements[at].value);
    }
    for (const auto& [array, position] : program.shared) {
      const Dimensions shape(array.extents, array.extents + array.rank);
      shared_.push_back({array.dtype, shape, std::vector<Bits>(count_of(shape))});
    }
  }

  void run() {
    double groups = 1;
    for (const std::int64_t count : counts_) {
      if (count < 0) fail(ErrorCode::invalid_argument, "a number of groups is negative");
      groups *= static_cast<double>(count);
    }
    if (groups > INT32_MAX) fail(ErrorCode::limit_exceeded, "there are too many groups");
    Threads all(program_.group.threads());
    std::iota(all.begin(), all.end(), 0);
    for (group_ = 0; group_ < static_cast<std::int64_t>(groups); ++group_) run_block(0, all);
  }

 private:
  struct Step {
    std::vector<NodeId> operands;
    std::vector<NodeId> needed;  ///< By its operands, in order.
    std::vector<Bits> outcomes;  ///< One for each thread. Those of a `variable` are its present values.
    std::size_t end = 0;         ///< Of the block that it opens.
  };

  void prepare(Step& step, NodeId tuple) const {
    step.outcomes.resize(program_.group.threads());
    std::vector<bool> needed(tuple);
    for (; program_.nodes[tuple].op == Op::tuple; tuple = program_.nodes[tuple].operands[1]) {
      needed[step.operands.emplace_back(program_.nodes[tuple].operands[0])] = true;
    }
    for (auto id = static_cast<NodeId>(needed.size()); id-- > 0;) {
      if (!needed[id]) continue;
      step.needed.push_back(id);
      const ir::Node& node = program_.nodes[id];
      for (int k = 0; ir::is_elementwise(node.op) && k < info(node.op).arity; ++k) needed[node.operands[k]] = true;
    }
    std::ranges::reverse(step.needed);
  }

  [[nodiscard]] std::int64_t own(ir::ThreadValue which, std::int64_t thread) const {
    if (which == ir::ThreadValue::lane) return thread % subgroup_size_;
    if (which == ir::ThreadValue::subgroup) return thread / subgroup_size_;
    if (which == ir::ThreadValue::subgroup_size) return subgroup_size_;
    const std::size_t dimension = static_cast<std::size_t>(which) % ir::group_dimensions;
    return which >= ir::ThreadValue::group_x
               ? coordinate(group_, counts_, dimension)
               : coordinate(thread, {program_.group.x, program_.group.y, program_.group.z}, dimension);
  }

  [[nodiscard]] Bits value_of(const ir::Node& node, std::int64_t thread) const {
    switch (node.op) {
      case Op::literal: return node.payload;
      case Op::scalar: return scalars_[node.payload];
      case Op::extent: return to_bits(buffers_[ir::read_buffer(program_.nodes[node.operands[0]])].shape[node.payload]);
      case Op::thread: return to_bits(own(static_cast<ir::ThreadValue>(node.payload), thread));
      case Op::outcome: return steps_[node.payload].outcomes[thread];
      default: break;
    }
    Bits operands[3] = {};
    const int arity = info(node.op).arity;
    for (int k = 0; k < arity; ++k) operands[k] = values_[node.operands[k]];
    return apply(node.op, node.dtype, program_.nodes[node.operands[arity - 1]].dtype, operands[0], operands[1],
                 operands[2]);
  }

  /// Valid until the next call.
  std::span<const Bits> operands_of(std::size_t at, std::int64_t thread) {
    const Step& step = steps_[at];
    for (const NodeId id : step.needed) values_[id] = value_of(program_.nodes[id], thread);
    operands_.resize(step.operands.size());
    std::ranges::transform(step.operands, operands_.begin(), [&](NodeId id) { return values_[id]; });
    return operands_;
  }

  Threads where_is(bool truth, std::size_t at, Threads threads) {
    std::erase_if(threads, [&](std::int64_t thread) { return (operands_of(at, thread)[0] != 0) != truth; });
    return threads;
  }

  /// Gives the threads that are left at the end, which the test of a loop makes fewer.
  Threads run_block(std::size_t at, Threads threads) {
    for (; at < steps_.size() && !threads.empty() && !ir::closes_block(program_.statements[at].kind); ++at) {
      switch (program_.statements[at].kind) {
        case StatementKind::if_begin: run_branch(at, threads); break;
        case StatementKind::for_begin: run_counted(at, threads); break;
        case StatementKind::while_begin:
          for (Threads going = threads; !going.empty();) going = run_block(at + 1, going);
          break;
        case StatementKind::while_test: threads = where_is(true, at, threads); break;
        default: run_statement(at, threads); break;
      }
      while (ir::opens_block(program_.statements[at].kind)) at = steps_[at].end;
    }
    return threads;
  }

  void run_branch(std::size_t at, const Threads& threads) {
    run_block(at + 1, where_is(true, at, threads));
    const std::size_t end = steps_[at].end;
    if (program_.statements[end].kind == StatementKind::if_else) run_block(end + 1, where_is(false, at, threads));
  }

  void run_counted(std::size_t at, Threads threads) {
    std::vector<Bits>& counters = steps_[at].outcomes;
    for (Bits turn = 0; !threads.empty(); ++turn) {
      std::erase_if(threads, [&](std::int64_t thread) {
        const std::span<const Bits> bounds = operands_of(at, thread);
        counters[thread] = bounds[0] + turn * bounds[2];
        return signed_value(bounds[2]) <= 0 || signed_value(counters[thread]) >= signed_value(bounds[1]);
      });
      run_block(at + 1, threads);
    }
  }

  void run_statement(std::size_t at, const Threads& threads) {
    const ir::Statement& statement = program_.statements[at];
    if (ir::spans_subgroup(statement.kind)) {
      for (std::size_t first = 0; first < threads.size(); first += subgroup_size_) run_subgroup(at, threads[first]);
      return;
    }
    for (const std::int64_t thread : threads) {
      const std::span<const Bits> operands = operands_of(at, thread);
      Bits& outcome = steps_[at].outcomes[thread];
      switch (statement.kind) {
        case StatementKind::variable: outcome = operands[0]; break;
        case StatementKind::get: outcome = steps_[statement.buffer].outcomes[thread]; break;
        case StatementKind::set: steps_[statement.buffer].outcomes[thread] = operands[0]; break;
        case StatementKind::barrier: break;
        default: outcome = access(statement, operands); break;
      }
    }
  }

  Bits access(const ir::Statement& statement, std::span<const Bits> operands) {
    Array& array = (statement.is_shared ? shared_ : buffers_).at(statement.buffer);
    Bits position = 0;
    for (const std::int64_t extent : array.shape) {
      if (operands.front() >= to_bits(extent)) return 0;
      position = position * extent + operands.front();
      operands = operands.subspan(1);
    }
    Bits& element = array.elements[position];
    const Bits old = element;
    if (statement.kind == StatementKind::compare_exchange) {
      if (old == operands[0]) element = operands[1];
    } else if (statement.kind != StatementKind::load) {
      element =
          statement.op == Op::literal ? operands[0] : apply(statement.op, array.dtype, array.dtype, old, operands[0]);
    }
    return old;
  }

  void run_subgroup(std::size_t at, std::int64_t first) {
    const ir::Statement& statement = program_.statements[at];
    std::vector<Bits> values(subgroup_size_);
    for (int lane = 0; lane < subgroup_size_; ++lane) values[lane] = operands_of(at, first + lane)[0];
    Bits common = 0;
    if (statement.kind == StatementKind::ballot) {
      for (int lane = 0; lane < subgroup_size_; ++lane) common |= values[lane] << lane;
    } else if (statement.kind == StatementKind::combine) {
      const DType type = program_.nodes[steps_[at].operands[0]].dtype;
      const Op op = statement.op;
      common = reduce(op == Op::add        ? Op::sum
                      : op == Op::multiply ? Op::prod
                      : op == Op::maximum  ? Op::max
                                           : Op::min,
                      type, type, values);
    }
    for (int lane = 0; lane < subgroup_size_; ++lane) {
      steps_[at].outcomes[first + lane] =
          statement.kind == StatementKind::shuffle ? values[operands_of(at, first + lane)[1] % subgroup_size_] : common;
    }
  }

  const ir::ProgramView& program_;
  std::vector<Array>& buffers_;
  std::span<const Bits> scalars_;
  int subgroup_size_;
  Counts counts_;
  std::vector<Step> steps_;
  std::vector<Array> shared_;
  std::int64_t group_ = 0;
  std::vector<Bits> values_;  ///< Of the nodes, in the thread that was last asked for.
  std::vector<Bits> operands_;
};

}  // namespace

void run_threads(const ir::ProgramView& program, std::vector<Array>& buffers, std::span<const Bits> scalars,
                 int subgroup_size) {
  GroupRun(program, buffers, scalars, subgroup_size).run();
}

}  // namespace accy::judging
