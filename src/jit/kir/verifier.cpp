// Checks the types, operands and nesting of kernel IR.
#include <algorithm>
#include <bit>
#include <vector>

#include "jit/kir/matrices.hpp"
#include "jit/text.hpp"

namespace accy::kir {
namespace {

bool needs_float(Op op) { return op >= Op::floor && op <= Op::erfc; }
bool refuses_float(Op op) { return op == Op::modulo || (op >= Op::bit_and && op <= Op::countl_zero); }

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel) {}

  void run() {
    for (const Memory& memory : kernel_.memories) {
      if (memory.space == Space::global ? memory.word < kernel_.argument_words : memory.count >= 0) continue;
      fail(ErrorCode::internal, "kernel IR of ", kernel_.name, ": a memory has no argument word or a negative size");
    }
    if (kernel_.pipeline.maps.size() > Pipeline::most_maps) {
      fail(ErrorCode::internal, "kernel IR of ", kernel_.name, ": too many tile maps");
    }
    for (position_ = 0; position_ < kernel_.code.size(); ++position_) {
      check_operands();
      check_types();
      track_nesting();
    }
    if (nesting_.size() > 1) fail(ErrorCode::internal, "kernel IR of ", kernel_.name, ": a block is never closed");
  }

 private:
  struct Block {
    Kind opener = Kind::constant;
    bool open = true;
    int exits = 0;
  };

  [[nodiscard]] const Instruction& current() const { return kernel_.code[position_]; }
  [[nodiscard]] Type operand(std::size_t k) const { return kernel_.code[current().operands[k]].type; }

  void require(bool holds, std::string_view problem) const {
    if (holds) return;
    std::string types;
    for (const ValueId id : current().operands) {
      types += id < position_ ? text(' ', to_string(kernel_.code[id].type)) : " ?";
    }
    fail(ErrorCode::internal, "kernel IR of ", kernel_.name, ": ", problem, ", at %", position_, ": ",
         to_string(current().type), " = ", to_string(current()), types.empty() ? "" : ", on", types);
  }

  void require_operands(std::size_t count) const {
    require(current().operands.size() == count, "wrong number of operands");
  }

  void check_operands() const {
    const Instruction& instruction = current();
    const bool names_local = instruction.kind == Kind::get || instruction.kind == Kind::set;
    for (std::size_t k = 0; k < instruction.operands.size(); ++k) {
      const ValueId id = instruction.operands[k];
      require(id < position_ && has_result(kernel_.code[id].kind), "an operand is no earlier value");
      require(blocks_[block_of_[id]].open, "an operand's block has ended");
      require((kernel_.code[id].kind == Kind::local) == (names_local && k == 0), "only get and set name a local");
      require(kernel_.code[id].kind != Kind::fragment || serves_matrices(instruction.kind), "a fragment is no value");
    }
  }

  void check_compute() const {
    const Instruction& instruction = current();
    const Op op = instruction.op;
    const Type type = instruction.type;
    require(ir::is_elementwise(op), "the op is not elementwise");
    require_operands(info(op).arity);
    const Type last = operand(instruction.operands.size() - 1);
    if (op == Op::cast || op == Op::bit_cast) {
      require(last.lanes == type.lanes, "a cast changes the lanes");
      require(op == Op::cast || size_of(last.element) == size_of(type.element), "a bit_cast changes the size");
      return;
    }
    for (std::size_t k = 0; k < instruction.operands.size(); ++k) {
      require(operand(k) == (op == Op::where && k == 0 ? last.with(DType::boolean) : last), "operand types differ");
    }
    require(type == (info(op).op_class == ir::OpClass::predicate ? last.with(DType::boolean) : last),
            "wrong result type");
    require(is_float(last.element) ? !refuses_float(op) : !needs_float(op), "the op does not take this type");
  }

  void check_access() const {
    const Instruction& instruction = current();
    const Kind kind = instruction.kind;
    const Type type = instruction.type;
    require(instruction.memory < kernel_.memories.size(), "no such memory");
    const Memory& memory = kernel_.memories[instruction.memory];
    require(type.element == memory.element, "the type is not the memory's");

    const bool reads = kind == Kind::load || kind == Kind::gather || kind == Kind::prefetch;
    const std::size_t values = reads ? 0 : kind == Kind::compare_exchange ? 2 : 1;
    const bool masked = kind <= Kind::scatter && instruction.operands.size() == values + 2;
    require_operands(values + (masked ? 2 : 1));
    require(reads || !memory.read_only, "writes read-only memory");
    require(operand(0).element == DType::i32 || operand(0).element == DType::i64, "the index is neither i32 nor i64");
    require(operand(0).lanes == (kind == Kind::gather || kind == Kind::scatter ? type.lanes : 1),
            "the index has the wrong lanes");
    for (std::size_t k = 1; k <= values; ++k) require(operand(k) == type, "the value has the wrong type");
    require(!masked || operand(values + 1) == type.with(DType::boolean), "the mask has the wrong type");
    if (kind == Kind::load || kind == Kind::store) {
      require(std::has_single_bit(instruction.payload), "the alignment is no power of two");
    }
    if (kind >= Kind::atomic) check_atomic();
  }

  void check_atomic() const {
    constexpr Op ops[] = {Op::add, Op::minimum, Op::maximum, Op::bit_and, Op::bit_or, Op::bit_xor, Op::literal};
    const Instruction& instruction = current();
    const DType element = instruction.type.element;
    require(instruction.type.lanes == 1 && size_of(element) >= 4, "atomics take scalars of 32 or 64 bits");
    require(std::ranges::count(ops, instruction.op) == 1 && (!is_float(element) || instruction.op == Op::add),
            "no such atomic");
  }

  void check_lane_operation() const {
    const Instruction& instruction = current();
    const Type type = instruction.type;
    const auto lanes = static_cast<std::size_t>(type.lanes);
    const Kind kind = instruction.kind;
    require_operands(kind == Kind::pack ? lanes : kind == Kind::shuffle ? 2 : 1);
    if (kind == Kind::extract) {
      require(type == operand(0).scalar(), "wrong result type");
      require(instruction.payload < static_cast<std::uint64_t>(operand(0).lanes), "no such lane");
    } else if (kind == Kind::any_lane) {
      require(type == Type{} && operand(0).element == DType::boolean, "needs a mask and gives a boolean");
    } else if (kind == Kind::shuffle) {
      require(operand(0) == operand(1) && operand(0).element == type.element, "operand types differ");
      require(instruction.selection.size() == lanes && std::ranges::max(instruction.selection) < 2 * operand(0).lanes,
              "no such lane");
    } else {
      for (std::size_t k = 0; k < instruction.operands.size(); ++k) {
        require(operand(k) == type.scalar(), "needs scalars of the result's element type");
      }
    }
  }

  /// `pattern` has a letter for each operand: `l`, `r` or `s` for a fragment in that role and `m` for any, `f` for an
  /// f32, `i` for an i32 and `x` for an index.
  void require_pattern(std::string_view pattern) const {
    require_operands(pattern.size());
    for (std::size_t k = 0; k < pattern.size(); ++k) {
      const Instruction& given = kernel_.code[current().operands[k]];
      const char wanted = pattern[k];
      if (given.kind == Kind::fragment) {
        const char role = "lrs"[static_cast<int>(payload_of<FragmentType>(given).role)];
        require(wanted == 'm' || wanted == role, "a fragment is misplaced");
      } else {
        require(wanted == 'f' ? given.type == Type{DType::f32}
                              : (wanted == 'x' && given.type == Type{DType::i64}) ||
                                    ((wanted == 'x' || wanted == 'i') && given.type == Type{DType::i32}),
                "an operand has the wrong type");
      }
    }
  }

  void check_matrix_operation() const {
    const Instruction& instruction = current();
    const std::size_t count = instruction.operands.size();
    const auto on_shared = [&](std::string_view pattern) {
      require(
          instruction.memory < kernel_.memories.size() && kernel_.memories[instruction.memory].space == Space::shared,
          "no such shared memory");
      require_pattern(pattern);
    };
    switch (instruction.kind) {
      case Kind::copy_async:
        require(instruction.payload < kernel_.memories.size(), "no such memory");
        return on_shared("ixi");
      case Kind::fragment_load: return on_shared("mi");
      case Kind::fragment_store: return on_shared("si");
      case Kind::fragment_multiply: return require_pattern("slr");
      case Kind::fragment_get: return require_pattern("s");
      case Kind::fragment_set: return require_pattern(count == 3 ? "lff" : "mf");
      case Kind::signal_expect: return require_pattern("i");
      case Kind::signal_arrive: return require_pattern(count == 2 ? "ii" : "i");
      case Kind::signal_wait: return require_pattern("ii");
      case Kind::tile_copy:
        require(payload_of<TileCopy>(instruction).map < kernel_.pipeline.maps.size(), "no such tile map");
        return on_shared("iixii");
      case Kind::tile_multiply:
        return on_shared(count > 1 && kernel_.code[instruction.operands[1]].kind == Kind::fragment ? "sli" : "sii");
      case Kind::tiles_begin:
      case Kind::tiles_wait: return require_pattern(std::string(count, 'm'));
      default: return require_operands(0);
    }
  }

  void check_types() const {
    const Instruction& instruction = current();
    const Type type = instruction.type;
    require(type.lanes > 0 && std::has_single_bit(static_cast<unsigned>(type.lanes)), "lanes are no power of two");
    if (accesses_memory(instruction.kind)) return check_access();
    if (serves_matrices(instruction.kind)) return check_matrix_operation();
    switch (instruction.kind) {
      case Kind::compute: return check_compute();
      case Kind::splat:
      case Kind::extract:
      case Kind::pack:
      case Kind::shuffle:
      case Kind::any_lane: return check_lane_operation();
      case Kind::constant:
        require(instruction.payload == integer_bits(type.element, static_cast<std::int64_t>(instruction.payload)),
                "the constant has bits beyond its type");
        return require_operands(0);
      case Kind::argument:
        require(type.lanes == 1 && instruction.payload < kernel_.argument_words, "no such scalar argument");
        return require_operands(0);
      case Kind::iota: require(is_integer(type.element), "iota gives integers"); return require_operands(0);
      case Kind::shuffle_from:
        require_operands(2);
        return require(type == Type{DType::u32} && operand(0) == type && operand(1) == Type{DType::i32},
                       "needs a u32 and an i32");
      case Kind::ballot:
        require_operands(1);
        return require(type == Type{DType::u32} && operand(0) == Type{}, "needs a scalar boolean and gives a u32");
      case Kind::shuffle_xor: require(type.lanes == 1, "needs a scalar"); [[fallthrough]];
      case Kind::local:
      case Kind::get: require_operands(1); return require(operand(0) == type, "wrong result type");
      case Kind::set:
        require_operands(2);
        return require(operand(0) == type && operand(1) == type, "the value has the wrong type");
      case Kind::if_begin:
      case Kind::loop_while: require_operands(1); return require(operand(0) == Type{}, "needs a scalar boolean");
      case Kind::group_id:
      case Kind::thread_id: require(type == Type{DType::i32}, "wrong result type"); return require_operands(0);
      default: return require_operands(0);
    }
  }

  void track_nesting() {
    const Kind kind = current().kind;
    Block& block = blocks_[nesting_.back()];
    if (kind == Kind::loop_while)
      require(block.opener == Kind::loop_begin && ++block.exits == 1, "misplaced loop exit");
    if (closes_block(kind)) {
      const bool matches = kind == Kind::loop_end ? block.exits == 1
                                                  : block.opener == Kind::if_begin ||
                                                        (block.opener == Kind::if_else && kind == Kind::if_end);
      require(matches, "ends no such block");
      block.open = false;
      nesting_.pop_back();
    }
    block_of_.push_back(nesting_.back());
    if (opens_block(kind)) {
      nesting_.push_back(blocks_.size());
      blocks_.push_back({kind});
    }
  }

  const Kernel& kernel_;
  std::size_t position_ = 0;
  std::vector<Block> blocks_{Block{}};
  std::vector<std::size_t> nesting_{0};
  std::vector<std::size_t> block_of_;
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).run(); }

}  // namespace accy::kir
