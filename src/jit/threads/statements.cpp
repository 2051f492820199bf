// Walks the blocks of statements, and spells subgroup operations with the few that kernel IR has.
#include "jit/threads/statements.hpp"

#include <algorithm>
#include <utility>

#include "jit/kir/math/bits.hpp"
#include "jit/plan/lifetimes.hpp"
#include "jit/plan/staging.hpp"
#include "jit/threads/arrays.hpp"

namespace accy::jit {
namespace {

using ir::Op;
using ir::StatementKind;

constexpr int unrolled_turns = 4;
constexpr std::int64_t largest_unrolled_body = 128;
/// Sums and differences of a few numbers up to this do not overflow.
constexpr std::int64_t far = std::int64_t{1} << 48;

/// A value of any type, moved as 32-bit words.
Value shuffle_from(Value value, Value lane) {
  using kir::math::cast;
  kir::Builder& builder = *value.builder;
  if (value.element() == DType::boolean) return not_equal(shuffle_from(cast(value, DType::u32), lane), 0);
  const Value bits = kir::math::as_unsigned(value);
  const auto move = [&](Value word) {
    return cast(builder.shuffle_from(cast(word, DType::u32), lane), bits.element());
  };
  Value moved = move(bits);
  if (size_of(bits.element()) == 8) moved = moved | move(bits >> 32) << 32;
  return builder.bit_cast(moved, value.element());
}

class Writer {
 public:
  explicit Writer(Thread& thread)
      : thread_(thread),
        program_(thread.program),
        builder_(thread.builder),
        lifetimes_(program_),
        arrays_(thread),
        variables_(program_.statements.size()) {}

  Work run() {
    write_from(0);
    count_operations();
    return work_;
  }

 private:
  /// Up to the end of the block, or to the test of a loop, whose position it gives.
  std::uint32_t write_from(std::uint32_t at) {
    while (at < program_.statements.size()) {
      const StatementKind kind = program_.statements[at].kind;
      if (ir::closes_block(kind) || kind == StatementKind::while_test) break;
      write(at);
      while (ir::opens_block(program_.statements[at].kind)) at = lifetimes_.end_of(at);
      ++at;
    }
    return at;
  }

  std::vector<Single> operands_of(std::uint32_t at) {
    const std::vector<ir::NodeId> nodes = members(program_, program_.statements[at].value);
    std::vector<Single> operands(nodes.size());
    std::ranges::transform(nodes, operands.begin(), [&](ir::NodeId node) { return thread_.value(node); });
    for (Single& operand : operands) report(std::exchange(operand.stray, {}));
    return operands;
  }

  [[nodiscard]] ir::NodeId first_operand(std::uint32_t at) const {
    return ir::member(program_.nodes, program_.statements[at].value, 0);
  }

  void report(const Stray& stray) {
    if (stray.happened) thread_.frame.faults->report(Fault::element, stray.happened, stray.index);
  }

  void write(std::uint32_t at) {
    const ir::Statement& statement = program_.statements[at];
    const std::vector<Single> operands = operands_of(at);
    if (ir::opens_block(statement.kind)) {
      for (const ir::NodeId node : lifetimes_.needed_before(at)) thread_.value(node);
    }
    const auto first = [&] { return operands[0].as(program_.nodes[first_operand(at)].dtype); };
    const auto give = [&](Value value) { thread_.give_outcome(at, Single::of(value)); };
    switch (statement.kind) {
      case StatementKind::variable: variables_[at] = builder_.local(first()); return;
      case StatementKind::get: return give(variables_[statement.buffer].get());
      case StatementKind::set: return variables_[statement.buffer].set(first());
      case StatementKind::barrier: return builder_.barrier();
      case StatementKind::shuffle: {
        const Single lane =
            compute(Op::bit_and, operands[1], thread_.number(thread_.context.profile.subgroup_size - 1));
        Single moved = operands[0];
        moved.value = shuffle_from(moved.value, lane.value);
        return thread_.give_outcome(at, moved);
      }
      case StatementKind::ballot: return give(builder_.ballot(first()));
      case StatementKind::combine: return give(combine(statement.op, first()));
      case StatementKind::if_begin: return branch(at, first());
      case StatementKind::for_begin: return count(at, operands[0], operands[1], operands[2]);
      case StatementKind::while_begin: return repeat(at);
      default: return access(at, operands);
    }
  }

  void access(std::uint32_t at, std::span<const Single> operands) {
    const ir::Statement& statement = program_.statements[at];
    Single outcome = arrays_.access(statement, operands);
    if (statement.kind != StatementKind::load) report(std::exchange(outcome.stray, {}));
    thread_.give_outcome(at, outcome);
    if (statement.is_shared) return;
    (statement.kind == StatementKind::load ? work_.bytes_read : work_.bytes_written) +=
        turns_ * size_of(program_.signature->buffers[statement.buffer].dtype);
  }

  /// Every lane ends with the first one's result, since `maximum` of two zeros depends on their order.
  Value combine(Op op, Value value) {
    for (int distance = thread_.context.profile.subgroup_size / 2; distance > 0; distance /= 2) {
      value = builder_.compute(op, {value, builder_.shuffle_xor(value, distance)});
    }
    const bool is_ordered = is_float(value.element()) && (op == Op::maximum || op == Op::minimum);
    return is_ordered ? shuffle_from(value, builder_.integer({DType::i32}, 0)) : value;
  }

  void branch(std::uint32_t at, Value condition) {
    const auto arm = [&](std::uint32_t opener) {
      const Thread::Block block(thread_);
      thread_.assume(first_operand(at), opener == at);
      write_from(opener + 1);
    };
    const std::uint32_t end = lifetimes_.end_of(at);
    if (program_.statements[end].kind != StatementKind::if_else) return builder_.if_(condition, [&] { arm(at); });
    for (const ir::NodeId node : lifetimes_.needed_before(end)) thread_.value(node);
    builder_.if_(condition, [&] { arm(at); }, [&] { arm(end); });
  }

  /// lavapipe 22 fills a group's last subgroup with lanes that read only zeros, and keeps a loop going for them too.
  Value is_real() {
    const DeviceProfile& profile = thread_.context.profile;
    const std::int64_t threads = program_.signature->group.threads();
    const bool has_spares = profile.limits.loop_iterations != 0 && threads % profile.subgroup_size != 0;
    return has_spares ? builder_.thread_id() < threads : builder_.integer({}, 1);
  }

  /// The end of the reads that a loop starts with and that may be made early.
  [[nodiscard]] std::uint32_t early_reads_end(std::uint32_t loop) const {
    while (arrays_.reads_constant(program_.statements[++loop])) {
    }
    return loop;
  }

  /// A GPU's thread hides the wait for memory by making the reads of several turns before it uses any.
  [[nodiscard]] bool is_worth_unrolling(std::uint32_t loop) const {
    if (!thread_.context.profile.supports(Feature::workgroups) || early_reads_end(loop) == loop + 1) return false;
    for (std::uint32_t at = loop + 1; at < lifetimes_.end_of(loop); ++at) {
      const StatementKind kind = program_.statements[at].kind;
      if (kind == StatementKind::barrier || kind == StatementKind::for_begin || kind == StatementKind::while_begin)
        return false;
    }
    return lifetimes_.nodes_within(loop) <= largest_unrolled_body;
  }

  /// Writes one turn for each counter, all of which are below `limit`.
  void write_turns(std::uint32_t loop, std::span<const Value> counters, Value limit, Interval range) {
    const std::uint32_t rest = counters.size() > 1 ? early_reads_end(loop) : loop + 1;
    std::vector<Single> outcomes;
    for (const Value counter : counters) {
      const Thread::Block block(thread_);
      thread_.assume(counter < limit);
      thread_.give_outcome(loop, Single::of(counter, DType::i64, range));
      for (std::uint32_t at = loop; at < rest; ++at) {
        if (at > loop) write(at);
        outcomes.push_back(thread_.outcome(at));
      }
    }
    auto saved = outcomes.begin();
    for (const Value counter : counters) {
      const Thread::Block block(thread_);
      thread_.assume(counter < limit);
      for (std::uint32_t at = loop; at < rest; ++at) thread_.give_outcome(at, *saved++);
      write_from(rest);
    }
  }

  void count(std::uint32_t at, const Single& begin, const Single& end, const Single& step) {
    if (begin.range.least >= end.range.greatest || step.range.greatest <= 0) return;
    const Interval reach =
        Interval{std::min(begin.range.least, end.range.least), std::max(begin.range.greatest, end.range.greatest)} +
        step.range * Interval{0, unrolled_turns};
    const DType type = fits_32_bits(reach) && fits_32_bits(step.range) ? DType::i32 : DType::i64;
    const Value stride = step.as(type);
    const Value limit =
        where(is_real() & compute(Op::less, thread_.number(0), step).value, end.as(type), begin.as(type));

    Interval range{begin.range.least, end.range.greatest - 1};
    double trips = guessed_trips;
    if (step.range.least == step.range.greatest && range.within(-far, far)) {
      const std::int64_t steps = (range.greatest - range.least) / step.range.least;
      if (begin.range.least == begin.range.greatest) range.greatest = range.least + steps * step.range.least;
      if (end.range.least >= 0) trips = static_cast<double>(steps + 1);
    }
    const kir::Local counter = builder_.local(begin.as(type));
    const auto take_turns = [&](int turns, double times) {
      std::vector<Value> counters(turns);
      const auto goes_on = [&] {
        counters[0] = counter.get();
        for (int k = 1; k < turns; ++k) counters[k] = counters[0] + stride * k;
        return counters.back() < limit;
      };
      builder_.while_(goes_on, [&] {
        repeated(times, [&] { write_turns(at, counters, limit, range); });
        counter.set(counters[0] + stride * turns);
      });
    };
    const bool unrolls = step.range.least > 0 && reach.within(-far, far) && is_worth_unrolling(at);
    if (unrolls) take_turns(unrolled_turns, 0);
    take_turns(1, trips);
  }

  void repeat(std::uint32_t at) {
    const Thread::Block block(thread_);
    std::uint32_t test = 0;
    repeated(guessed_trips, [&] {
      builder_.while_([&] { return operands_of(test = write_from(at + 1))[0].value & is_real(); },
                      [&] {
                        thread_.assume(first_operand(test), true);
                        write_from(test + 1);
                      });
    });
  }

  void repeated(double trips, const kir::Builder::Block& body) {
    count_operations();
    const double outer = std::exchange(turns_, turns_ * trips);
    body();
    count_operations();
    turns_ = outer;
  }

  void count_operations() {
    for (const std::vector<kir::Instruction>& code = builder_.kernel().code; counted_ < code.size(); ++counted_) {
      if (code[counted_].kind == kir::Kind::compute) work_.operations += turns_ * info(code[counted_].op).cost;
    }
  }

  Thread& thread_;
  const Program& program_;
  kir::Builder& builder_;
  Lifetimes lifetimes_;
  Arrays arrays_;
  std::vector<kir::Local> variables_;  ///< By statement.

  Work work_;
  double turns_ = 1;         ///< How often a thread is expected to get here.
  std::size_t counted_ = 0;  ///< The instructions that `work_` covers.
};

}  // namespace

Work write_statements(Thread& thread) { return Writer(thread).run(); }

}  // namespace accy::jit
