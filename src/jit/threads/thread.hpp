// The thread that a Group kernel is being written for: its place in the launch, its arguments, and its values.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include <accy/ir/threads.hpp>

#include "jit/skeletons/frame.hpp"
#include "jit/threads/single.hpp"

namespace accy::jit {

/// It writes code for one layout, and puts every size that is not fixed in an argument word. Other layouts share the
/// code only if they lead to the same instructions.
class Thread {
 public:
  Thread(const Program& program, const Arguments& arguments, const ScheduleContext& context, Frame& frame,
         Invocation& invocation);

  const Program& program;
  const Arguments& arguments;
  const ScheduleContext& context;
  Frame& frame;
  kir::Builder& builder;

  /// Whether the code may rely on the values of sizes that are not fixed.
  [[nodiscard]] bool fits_layout() const { return context.fit == Fit::this_layout; }
  Single number(std::int64_t value) {
    return Single::of(builder.integer({DType::i64}, value), DType::i64, exactly(value));
  }
  /// A size as an argument, which is known by its address. `otherwise` is its interval if the code may not rely on it.
  Single size(const Size& size, Interval otherwise);
  Single extent(const Size& extent) {
    return extent.fixed ? number(extent.value) : size(extent, {0, Interval{}.greatest});
  }
  /// A word to which each launch adds the address or the scalar that `source` names, as in a `Patch`.
  std::uint32_t patched_word(std::uint32_t source, std::uint64_t offset = 0);

  /// A 0 that no compiler can see.
  Value hidden_zero(DType type) { return builder.argument(type, add_word(0)); }

  Single own(ir::ThreadValue which);
  /// Works the node out here, unless an open block has done so.
  Single value(ir::NodeId root);
  [[nodiscard]] const Single& outcome(std::uint32_t statement) const { return outcomes_[statement]; }
  void give_outcome(std::uint32_t statement, const Single& outcome) { outcomes_[statement] = outcome; }

  /// Until the block ends, takes the node to have this truth.
  void assume(ir::NodeId condition, bool holds);
  void assume(Value truth) { truths_.push_back(truth.id); }
  /// `truth`, or an absent value if it is known to hold.
  [[nodiscard]] Value unless_known(Value truth) const;

  /// What is worked out or assumed while it lives is forgotten afterwards.
  class Block {
   public:
    explicit Block(Thread& thread) : thread_(thread), changes_(thread.undo_.size()), truths_(thread.truths_.size()) {}
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block();

   private:
    Thread& thread_;
    std::size_t changes_;
    std::size_t truths_;
  };

 private:
  std::uint32_t add_word(std::uint64_t bits);
  void define(ir::NodeId id, const Single& value);
  Single evaluate(const ir::Node& node);
  Single scalar(const ir::Node& node);
  void find_group();
  void assume_below(ir::NodeId lower, ir::NodeId upper, std::int64_t gap);

  Invocation& invocation_;
  Size counts_[ir::group_dimensions];
  Single group_[ir::group_dimensions];
  std::map<const Size*, std::uint32_t> size_words_;
  std::map<std::uint64_t, std::uint32_t> scalar_words_;
  std::vector<Single> values_;
  std::vector<Single> outcomes_;
  std::vector<std::pair<ir::NodeId, Single>> undo_;
  std::vector<kir::ValueId> truths_;
};

}  // namespace accy::jit
