// Gives each node a value where it is first needed, and narrows intervals under conditions.
#include "jit/threads/thread.hpp"

#include <algorithm>

#include <boost/container/static_vector.hpp>

namespace accy::jit {

using ir::Op;
using ir::ThreadValue;

Thread::Thread(const Program& program, const Arguments& arguments, const ScheduleContext& context, Frame& frame,
               Invocation& invocation)
    : program(program),
      arguments(arguments),
      context(context),
      frame(frame),
      builder(frame.builder),
      invocation_(invocation),
      values_(program.nodes.size()),
      outcomes_(program.statements.size()) {
  // A launch of no groups runs nothing, so it may as well share the code for one.
  for (std::uint32_t k = 0; k < ir::group_dimensions; ++k) {
    counts_[k] = {invocation.groups == 0 ? 1 : from_bits<std::int64_t>(arguments.scalars[k]), false};
  }
  find_group();
}

std::uint32_t Thread::add_word(std::uint64_t bits) {
  invocation_.words.push_back(bits);
  return static_cast<std::uint32_t>(invocation_.words.size() - 1);
}

std::uint32_t Thread::patched_word(std::uint32_t source, std::uint64_t offset) {
  return invocation_.patches.emplace_back(Patch{add_word(offset), source}).word;
}

Single Thread::size(const Size& size, Interval otherwise) {
  const auto [entry, is_new] = size_words_.try_emplace(&size);
  if (is_new) entry->second = add_word(size.value);
  const Interval range = fits_layout() ? exactly(size.value) : otherwise;
  return {builder.argument(fits_32_bits(range) ? DType::i32 : DType::i64, entry->second), range};
}

void Thread::find_group() {
  const auto is_one = [&](const Size& count) { return fits_layout() && count.value == 1; };
  Value rest = builder.group_id();
  for (std::uint32_t k = 0; k < ir::group_dimensions; ++k) {
    const Value whole = rest;
    Value id = whole;
    if (std::all_of(counts_ + k + 1, std::end(counts_), is_one)) {
      rest = builder.integer({DType::i32}, 0);
    } else {
      rest = frame.divide(whole, {add_word(encode_divisor(counts_[k].value, true)), false});
      id = whole - rest * size(counts_[k], {1, INT32_MAX}).value;
    }
    group_[k] = {id, {0, (fits_layout() ? counts_[k].value : INT32_MAX) - 1}};
  }
}

Single Thread::own(ThreadValue which) {
  const ir::GroupSize group = program.signature->group;
  const std::int64_t width = context.profile.subgroup_size;
  const auto digit = [&](std::int64_t unit, std::int64_t base) {
    const Single thread{builder.thread_id(), {0, group.threads() - 1}};
    const Single above = unit == 1 ? thread : compute(Op::divide, thread, number(unit));
    return above.range.greatest < base ? above : compute(Op::modulo, above, number(base));
  };
  switch (which) {
    case ThreadValue::local_x: return digit(1, group.x);
    case ThreadValue::local_y: return digit(group.x, group.y);
    case ThreadValue::local_z: return digit(std::int64_t{group.x} * group.y, group.z);
    case ThreadValue::lane: return compute(Op::bit_and, digit(1, group.threads()), number(width - 1));
    case ThreadValue::subgroup: return digit(width, group.threads());
    case ThreadValue::subgroup_size: return number(width);
    default: return group_[static_cast<int>(which) - static_cast<int>(ThreadValue::group_x)];
  }
}

Single Thread::scalar(const ir::Node& node) {
  if (node.payload < ir::group_dimensions) return size(counts_[node.payload], {1, INT32_MAX});
  const auto [entry, is_new] = scalar_words_.try_emplace(node.payload);
  if (is_new) entry->second = patched_word(static_cast<std::uint32_t>(arguments.buffers.size() + 2 + node.payload));
  return Single::of(builder.argument(node.dtype, entry->second));
}

Single Thread::evaluate(const ir::Node& node) {
  switch (node.op) {
    case Op::literal: {
      const Value constant = builder.constant({node.dtype}, node.payload);
      const std::int64_t number = integer_value(node.dtype, node.payload);
      if (!is_integer(node.dtype) || (node.dtype == DType::u64 && number < 0)) return Single::of(constant);
      return Single::of(constant, node.dtype, exactly(number));
    }
    case Op::scalar: return scalar(node);
    case Op::extent:
      return extent(arguments.buffers[ir::read_buffer(program.nodes[node.operands[0]])].shape[node.payload]);
    case Op::thread: return own(static_cast<ThreadValue>(node.payload));
    case Op::outcome: return outcomes_[node.payload];
    default: break;
  }
  boost::container::static_vector<Single, 3> operands;
  for (int k = 0; k < info(node.op).arity; ++k) operands.push_back(values_[node.operands[k]]);
  return compute(node, program.nodes[node.operands[operands.size() - 1]].dtype, {operands.data(), operands.size()});
}

void Thread::define(ir::NodeId id, const Single& value) { undo_.emplace_back(id, std::exchange(values_[id], value)); }

Single Thread::value(ir::NodeId root) {
  // An explicit stack, since a chain of nodes may be tens of thousands long.
  for (std::vector<ir::NodeId> pending{root}; !pending.empty();) {
    const ir::NodeId id = pending.back();
    const ir::Node& node = program.nodes[id];
    for (int k = ir::is_elementwise(node.op) ? info(node.op).arity : 0; k-- > 0 && !values_[id].value;) {
      if (!values_[node.operands[k]].value) pending.push_back(node.operands[k]);
    }
    if (pending.back() != id) continue;
    if (!values_[id].value) define(id, evaluate(node));
    pending.pop_back();
  }
  return values_[root];
}

/// Intervals that would become empty stay as they are: no thread then gets here.
void Thread::assume_below(ir::NodeId lower, ir::NodeId upper, std::int64_t gap) {
  Single a = values_[lower];
  Single b = values_[upper];
  if (!is_signed(program.nodes[lower].dtype) || a.range.least >= b.range.greatest) return;
  a.range.greatest = std::min(a.range.greatest, b.range.greatest - gap);
  b.range.least = std::max(b.range.least, a.range.least + gap);
  define(lower, a);
  define(upper, b);
}

void Thread::assume(ir::NodeId condition, bool holds) {
  const ir::Node& node = program.nodes[condition];
  const ir::NodeId a = node.operands[0];
  const ir::NodeId b = node.operands[1];
  if (holds) assume(values_[condition].value);
  if (node.op == Op::less || node.op == Op::less_equal) {
    assume_below(holds ? a : b, holds ? b : a, (node.op == Op::less) == holds ? 1 : 0);
  } else if (node.op == Op::bit_and && holds && std::ranges::count(truths_, values_[condition].value.id) == 1) {
    assume(a, true);
    assume(b, true);
  }
}

Value Thread::unless_known(Value truth) const {
  return truth.constant() == Bits{1} || std::ranges::count(truths_, truth.id) != 0 ? Value{} : truth;
}

Thread::Block::~Block() {
  for (; thread_.undo_.size() > changes_; thread_.undo_.pop_back()) {
    thread_.values_[thread_.undo_.back().first] = thread_.undo_.back().second;
  }
  thread_.truths_.resize(truths_);
}

}  // namespace accy::jit
