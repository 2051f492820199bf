// Splits a kernel into *regions* at its barriers, and runs each as a loop over bundles with masks for its branches.
//
// A value that a later region needs is worked out again there if that is cheap. Otherwise it has a *home*, as has a
// local that several regions use: one variable if it is the same in the whole group, and else an array in scratch
// memory.
#include "jit/kir/passes/bundles.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include <accy/ir/fold.hpp>

#include "jit/kir/passes/bundle_accesses.hpp"
#include "jit/kir/passes/passes.hpp"
#include "jit/kir/rewrite.hpp"

namespace accy::kir {
namespace {

/// The longest chain of instructions that is repeated in another region, or followed to find where a shuffle reads.
constexpr int longest_chain = 12;

class Bundler {
 public:
  Bundler(const Kernel& kernel, Kernel& result, int lanes, bool has_cheap_masks)
      : code_(kernel.code),
        threads_(kernel.threads),
        lanes_(lanes),
        bundles_((threads_ + lanes - 1) / lanes),
        forms_(find_forms(kernel, lanes)),
        builder_(result),
        accesses_(builder_, lanes, has_cheap_masks),
        regions_(code_.size()),
        chains_(code_.size()),
        homes_(code_.size()) {}

  void run() {
    find_homes();
    for (ValueId begin = 0, end = 0; begin < code_.size(); begin = end) {
      while (end < code_.size() && regions_[end] == regions_[begin]) ++end;
      if (forms_.in_step[begin]) {
        run_in_step(begin, end);
      } else if (!forms_.meets[begin]) {
        run_region(begin, end);
      } else if (code_[begin].kind != Kind::barrier) {
        meet(code_[begin]);
      }
    }
  }

 private:
  struct Home {
    Local variable{};
    MemoryId memory = 0;
  };

  /// Of the loop that is being run in step.
  struct Turn {
    MemoryId going = 0;  ///< For each thread, or each bundle if they agree: whether it is still in the loop.
    Local taken{};       ///< Whether some thread took this turn.
  };

  /// An open `if` or loop.
  struct Construct {
    Value outer_mask;
    Value condition{};
    Local going{};  ///< The threads that are still in a loop.
  };

  [[nodiscard]] int lanes_of(ValueId id) const { return forms_.of[id].varies() ? lanes_ : 1; }
  [[nodiscard]] bool is_repeated(ValueId id) const { return chains_[id] <= longest_chain; }

  void find_homes() {
    std::uint32_t region = 0;
    for (ValueId id = 0; id < code_.size(); ++id) {
      const Instruction& instruction = code_[id];
      if (forms_.meets[id] || (forms_.in_step[id] && instruction.kind == Kind::loop_begin)) ++region;
      regions_[id] = region;
      if (forms_.meets[id] || (forms_.in_step[id] && instruction.kind == Kind::loop_end)) ++region;
      const bool is_cheap = !forms_.of[id].varies() || instruction.type.element == DType::boolean;
      chains_[id] = is_pure(instruction.kind) && is_cheap ? 0 : longest_chain + 1;
      for (const ValueId operand : instruction.operands) {
        chains_[id] = std::max(chains_[id], std::min(chains_[operand], longest_chain) + 1);
        if (regions_[operand] != regions_[id] && !is_repeated(operand) && !homes_[operand]) add_home(operand);
      }
    }
  }

  void add_home(ValueId id) {
    const DType type = code_[id].type.element;
    Home& home = homes_[id].emplace();
    if (forms_.of[id].kind == Form::Kind::group) {
      home.variable = builder_.local(builder_.integer({type}, 0));
    } else {
      home.memory =
          builder_.declare({.space = Space::shared, .element = type, .count = std::int64_t{bundles_} * lanes_of(id)});
    }
  }

  Value fetch(ValueId id) {
    const Home& home = homes_[id].value();
    return home.variable.declaration ? home.variable.get()
                                     : builder_.load(home.memory, bundle_ * lanes_of(id), lanes_of(id));
  }

  void put_home(ValueId id, Value value) {
    const Home& home = homes_[id].value();
    home.variable.declaration ? home.variable.set(value) : builder_.store(home.memory, bundle_ * lanes_of(id), value);
  }

  Bundled bundled(ValueId id) {
    Value& known = values_[id];
    if (!known || !builder_.visible(known)) known = is_repeated(id) ? translate(id) : fetch(id);
    return {known, forms_.of[id]};
  }

  /// A value as the local `to` holds it.
  Value held_by(ValueId to, ValueId id) {
    return forms_.of[to].varies() ? accesses_.spread(bundled(id)) : bundled(id).value;
  }

  void start_bundle(Value bundle) {
    bundle_ = bundle;
    values_.clear();
    mask_ = {};
  }

  /// All threads agree on the condition, so the first one's decides.
  void meet(Instruction marker) {
    start_bundle(builder_.integer({DType::i32}, 0));
    for (ValueId& operand : marker.operands) operand = builder_.extract(bundled(operand).value, 0).id;
    builder_.append(std::move(marker));
  }

  void for_bundles(int count, const Builder::Block& body) {
    builder_.for_(builder_.integer({DType::i32}, 0), builder_.integer({DType::i32}, count), 1, [&](Value bundle) {
      start_bundle(bundle);
      if (threads_ % lanes_ != 0) mask_ = builder_.iota({DType::i32, lanes_}) < threads_ - bundle * lanes_;
      body();
    });
  }

  /// The region is one turn of its loop.
  void run_in_step(ValueId loop, ValueId end) {
    const int lanes = lanes_of(loop);
    turn_.going =
        builder_.declare({.space = Space::shared, .element = DType::boolean, .count = std::int64_t{bundles_} * lanes});
    for_bundles(bundles_, [&] {
      builder_.store(turn_.going, bundle_ * lanes,
                     lanes > 1 && mask_ ? mask_ : builder_.integer({DType::boolean, lanes}, 1));
    });
    turn_.taken = builder_.local(builder_.integer({}, 1));
    builder_.while_([&] { return turn_.taken.get(); },
                    [&] {
                      turn_.taken.set(builder_.integer({}, 0));
                      run_region(loop, end);
                    });
  }

  void control_turn(const Instruction& marker, int lanes) {
    if (marker.kind == Kind::loop_end) {
      mark(Kind::if_end);
      return mark(Kind::if_end);
    }
    Value going;
    if (marker.kind == Kind::loop_begin) {
      going = builder_.load(turn_.going, bundle_ * lanes, lanes);
    } else {
      going = both(lanes > 1 ? mask_ : Value{}, bundled(marker.operands[0]).value);
      builder_.store(turn_.going, bundle_ * lanes, going);
    }
    if (lanes > 1) mask_ = going;
    mark(Kind::if_begin, going);
    if (marker.kind == Kind::loop_while) turn_.taken.set(builder_.integer({}, 1));
  }

  void run_region(ValueId begin, ValueId end) {
    std::map<ValueId, Value> entering;  // The locals from earlier regions, with the value of any that is the group's.
    std::set<ValueId> leaving;
    bool is_once = true;
    for (ValueId id = begin; id < end; ++id) {
      const Instruction& instruction = code_[id];
      is_once = is_once && forms_.of[id].kind == Form::Kind::group;
      if (instruction.kind < Kind::local || instruction.kind > Kind::set) continue;
      const ValueId local = instruction.kind == Kind::local ? id : instruction.operands[0];
      const bool is_groups = forms_.of[local].kind == Form::Kind::group;
      is_once = is_once && is_groups;
      if (local < begin && !entering.contains(local)) entering[local] = is_groups ? fetch(local) : Value{};
      if (homes_[local] && instruction.kind != Kind::get) leaving.insert(local);
    }
    for_bundles(is_once ? 1 : bundles_, [&] {
      for (const auto& [local, value] : entering) locals_[local] = builder_.local(value ? value : fetch(local));
      for (ValueId id = begin; id < end; ++id) {
        const Value value = translate(id);
        if (value) values_[id] = value;
        if (value && homes_[id]) put_home(id, value);
      }
      for (const ValueId local : leaving) put_home(local, locals_[local].get());
    });
  }

  void mark(Kind kind, Value condition = {}, std::uint64_t hint = 0) {
    Instruction marker{.kind = kind, .payload = hint};
    if (condition) marker.operands.push_back(builder_.any_lane(condition).id);
    builder_.append(std::move(marker));
  }

  /// Code under a mask is skipped unless some thread runs it.
  void control(const Instruction& marker, bool varies) {
    const Kind kind = marker.kind;
    const Value condition = marker.operands.empty() ? Value{} : bundled(marker.operands[0]).value;
    if (!varies) return mark(kind, condition, marker.payload);
    if (kind == Kind::if_begin || kind == Kind::loop_begin) open_.push_back({mask_, condition});
    Construct& construct = open_.back();
    switch (kind) {
      case Kind::if_begin: return mark(kind, mask_ = both(mask_, condition), marker.payload);
      case Kind::if_else:
        mark(Kind::if_end);
        return mark(Kind::if_begin, mask_ = both(construct.outer_mask, ~construct.condition));
      case Kind::loop_begin:
        construct.going = builder_.local(mask_ ? mask_ : builder_.integer({DType::boolean, lanes_}, 1));
        mark(kind);
        mask_ = construct.going.get();
        return;
      case Kind::loop_while: mark(kind, mask_ = mask_ & condition); return construct.going.set(mask_);
      default:
        mark(kind);
        mask_ = construct.outer_mask;
        return open_.pop_back();
    }
  }

  /// The value of an integer in one lane, if it is the same in every bundle and made from constants alone.
  [[nodiscard]] std::optional<Bits> in_lane(ValueId id, int lane, int depth = longest_chain) const {
    const Instruction& instruction = code_[id];
    if (instruction.kind == Kind::constant) return instruction.payload;
    if (instruction.kind != Kind::compute || depth == 0) return std::nullopt;
    const Instruction& last = code_[instruction.operands.back()];
    if (is_float(instruction.type.element) || is_float(last.type.element)) return std::nullopt;
    if (instruction.op == Op::bit_and && code_[instruction.operands[0]].kind == Kind::thread_id &&
        last.kind == Kind::constant && last.payload < static_cast<Bits>(lanes_)) {
      return lane & last.payload;
    }
    Bits bits[3] = {};
    for (std::size_t k = 0; k < instruction.operands.size(); ++k) {
      const auto known = in_lane(instruction.operands[k], lane, depth - 1);
      if (!known) return std::nullopt;
      bits[k] = *known;
    }
    return ir::fold_integer(instruction.op, instruction.type.element, last.type.element, bits[0], bits[1], bits[2]);
  }

  Value shuffle(ValueId values, ValueId sources) {
    if (!in_lane(sources, 0)) return accesses_.exchange(bundled(values), bundled(sources));
    const Value moved = accesses_.permute(accesses_.spread(bundled(values)),
                                          [&](int lane) { return static_cast<int>(in_lane(sources, lane).value()); });
    return forms_.of[sources].is_same() ? builder_.extract(moved, 0) : moved;
  }

  /// Absent for an instruction without a value.
  Value translate(ValueId id) {
    const Instruction& instruction = code_[id];
    const auto& ids = instruction.operands;
    const auto operand = [&](std::size_t k) { return k < ids.size() ? bundled(ids[k]) : Bundled{}; };
    switch (instruction.kind) {
      case Kind::thread_id: return bundle_ * lanes_;
      case Kind::load: return accesses_.load(instruction.memory, operand(0), operand(1), mask_);
      case Kind::store: accesses_.store(instruction.memory, operand(0), operand(1), operand(2), mask_); return {};
      case Kind::atomic:
      case Kind::compare_exchange: {
        const Bundled operands[] = {operand(0), operand(1), operand(2)};
        return accesses_.update(instruction, std::span(operands).first(ids.size()), mask_);
      }
      case Kind::local: locals_[id] = builder_.local(held_by(id, ids[0])); return {};
      case Kind::get: return locals_[ids[0]].get();
      case Kind::set: {
        const Local& local = locals_[ids[0]];
        const Value value = held_by(ids[0], ids[1]);
        local.set(forms_.of[id].varies() ? where(mask_, value, local.get()) : value);
        return {};
      }
      case Kind::shuffle_xor:
        return accesses_.permute(accesses_.spread(operand(0)),
                                 [&](int lane) { return lane ^ static_cast<int>(instruction.payload); });
      case Kind::shuffle_from: return shuffle(ids[0], ids[1]);
      case Kind::ballot: return accesses_.ballot(operand(0));
      default: break;
    }
    if (!is_pure(instruction.kind)) {
      forms_.in_step[id] ? control_turn(instruction, lanes_of(id)) : control(instruction, forms_.of[id].varies());
      return {};
    }
    Instruction copy = instruction;
    copy.type.lanes = lanes_of(id);
    for (ValueId& source : copy.operands) source = held_by(id, source).id;
    return builder_.append(std::move(copy));
  }

  const std::vector<Instruction>& code_;
  int threads_;
  int lanes_;
  int bundles_;
  Forms forms_;
  Builder builder_;
  BundleAccesses accesses_;

  // One entry for each instruction.
  std::vector<std::uint32_t> regions_;
  std::vector<int> chains_;
  std::vector<std::optional<Home>> homes_;

  // The bundle whose code is being written.
  Value bundle_;
  Value mask_;  ///< Absent if all of its threads are here.
  std::map<ValueId, Value> values_;
  std::map<ValueId, Local> locals_;
  std::vector<Construct> open_;
  Turn turn_;
};

}  // namespace

Kernel bundle_threads(const Kernel& kernel, int lanes, bool has_cheap_masks) {
  Kernel needed = kernel;
  remove_dead_code(needed);
  Kernel result = without_code(kernel);
  result.threads = 1;
  Bundler(needed, result, lanes, has_cheap_masks).run();
  return result;
}

}  // namespace accy::kir
