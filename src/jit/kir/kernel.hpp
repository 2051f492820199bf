// Kernel IR: what skeletons build and back ends emit.
//
// A kernel is the body of one thread. A launch runs a number of groups in any order, each of `threads` threads. On a
// CPU a group is one task with one thread, and its parallelism is in wide vectors.
//
// The code is a flat list in SSA form, where a value is the position of the instruction that gives it. Control flow is
// structured by markers, a value is visible until the end of the block that holds it, and locals carry values out of
// blocks and around loops.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <accy/ir/dtype.hpp>
#include <accy/ir/op.hpp>

#include "jit/small_vector.hpp"

namespace accy::kir {

using namespace detail;
using ir::Op;

/// A scalar, or a vector with a power-of-two number of lanes. A vector of booleans is a mask.
struct Type {
  DType element = DType::boolean;
  int lanes = 1;

  [[nodiscard]] Type with(DType other) const { return {other, lanes}; }
  [[nodiscard]] Type scalar() const { return {element, 1}; }
  friend bool operator==(const Type&, const Type&) = default;
};

using ValueId = std::uint32_t;
using MemoryId = std::uint32_t;

enum class Space : std::uint8_t {
  global,  ///< The launch passes its address.
  shared,  ///< One for each group, not initialised. On a CPU it may be megabytes, and is aligned to 64 bytes.
};

/// An array that a kernel reads or writes. Two of them may overlap unless one is `read_only`.
struct Memory {
  Space space = Space::global;
  DType element = DType::f32;
  std::uint32_t word = 0;  ///< Global: the argument word that holds the address.
  std::int64_t count = 0;  ///< Shared: the number of elements.
  bool read_only = false;  ///< Nothing writes the elements that the kernel reads through it during the launch.
  bool coherent = false;   ///< Groups pass data to each other through it, so accesses bypass incoherent caches.
};

enum class Kind : std::uint8_t {
  constant,  ///< payload: the bits of every lane.
  argument,  ///< payload: which 64-bit argument word; a scalar from its low bits.
  compute,   ///< The elementwise `op` on operands of equal lane count, as the language defines it under `math`.

  splat,     ///< (scalar)
  iota,      ///< The integers 0, 1, ... across the lanes.
  extract,   ///< (vector); payload: the lane.
  pack,      ///< (a scalar for each lane)
  shuffle,   ///< (a, b) of one type; each lane of the result is the lane of a-then-b that `selection` names.
  any_lane,  ///< (mask): whether some lane is set.

  // Indices count elements, are i32 or i64, and may be negative. Masked-off lanes touch no memory and load as 0.
  load,      ///< (index[, mask]): consecutive elements; payload: the bytes to which the address is aligned.
  store,     ///< (index, value[, mask]); payload as for `load`.
  gather,    ///< (vector of indices[, mask])
  scatter,   ///< (vector of indices, value[, mask]); where indices repeat, any of their values is kept.
  prefetch,  ///< (index): a hint, valid for any index; payload: the `CacheLevel`.
  atomic,    ///< (index, value), scalars of 32 or 64 bits: applies `op`, relaxed, and gives the old value. `op` is
           ///< `add`, `minimum`, `maximum`, `bit_and`, `bit_or`, `bit_xor`, or `literal` to exchange. Floats have only
           ///< `add`, and only where the profile says so.
  compare_exchange,  ///< (index, expected, desired) on integers of 32 or 64 bits; gives the old value.

  local,  ///< (initial value): a variable, set each time control passes here.
  get,    ///< (local)
  set,    ///< (local, value)

  if_begin,  ///< (scalar boolean); payload: 0 or `rarely`.
  if_else,
  if_end,
  loop_begin,
  loop_while,  ///< (scalar boolean): leaves the loop when false. Exactly one stands directly in each loop's block.
  loop_end,

  group_id,      ///< i32, below the launch's group count.
  thread_id,     ///< i32, below `threads`. Each aligned run of the profile's `subgroup_size` ids is one subgroup.
  barrier,       ///< All threads of the group meet, and then see each other's shared and global writes.
  shuffle_xor,   ///< (scalar of any type): the value in the thread whose id is this one's xor the payload, which is
                 ///< below the subgroup size. All threads of the subgroup must reach it together.
  shuffle_from,  ///< (u32, i32 place in the subgroup): the value in that thread. They too must reach it together.
  /// (scalar boolean): a u32 with a bit for each thread of the subgroup, which has at most 32, set where it holds. They
  /// too must reach it together.
  ballot,

  // The rest serve matrices; matrices.hpp has their payloads. Their memory is shared, and their integers are i32 unless
  // they count elements of a global memory.
  subgroup_barrier,  ///< The threads of the subgroup meet, and then see each other's shared writes.

  // With `Feature::async_copy`.
  /// (index, index in the global memory that the payload names, count): starts to fill 16 bytes with `count` elements
  /// and then zeros. Both addresses are multiples of 16.
  copy_async,
  copy_wait,  ///< Ends a batch of this thread's copies, and waits for all but the last `payload` batches.

  // Where the profile has a `fragment` shape. All threads of a subgroup must reach these together, with equal indices.
  fragment,           ///< A variable, zeroed each time control passes here; payload: a `FragmentType`.
  fragment_load,      ///< (factor, index); payload: a `FragmentLayout`.
  fragment_store,     ///< (sum, index); payload: a `FragmentLayout` by rows.
  fragment_multiply,  ///< (sum, left, right): adds the product to the sum.
  // With `Feature::tensor_cores`.
  fragment_get,  ///< (sum); payload: which of this thread's elements.
  fragment_set,  ///< (sum or left factor, an f32 for each element of a register); payload: the register.

  // With `Feature::matrix_pipeline`. A round of a signal ends when all its arrivals and expected bytes have come.
  signal_expect,  ///< (signal): arrives, and expects the payload's bytes.
  signal_arrive,  ///< (signal[, which group of the pair has it])
  signal_wait,    ///< (signal, parity): until the round under way has the other parity. The first is even.
  /// (index, signal, origin, line, place in the line): starts to copy a tile of the matrix whose first element is
  /// `origin`, at a multiple of 16 bytes, with zeros beyond its edges; payload: a `TileCopy`.
  tile_copy,
  tiles_begin,     ///< (fragments): starts a batch of `tile_multiply`, which sees what the fragments now hold.
  tile_multiply,   ///< (sum, left fragment or index, right index): starts to add a product; payload: a `TileProduct`.
  tiles_end,       ///< Ends the batch.
  tiles_wait,      ///< (fragments): waits for all but the last `payload` batches, which do not use these fragments.
  keep_registers,  ///< From here on each thread of the squad has the payload's registers.
};

inline bool serves_matrices(Kind kind) { return kind >= Kind::subgroup_barrier; }

inline bool spans_subgroup(Kind kind) { return kind >= Kind::shuffle_xor && kind <= Kind::ballot; }

/// How near to a core a line is fetched. Lines that come from memory and are not needed at once should stop at the
/// second level, since the first has few places for lines on their way, and the core's own loads need those.
enum class CacheLevel : std::uint8_t { first, second };

/// A hint on an `if` whose condition seldom holds, so that the code around it gets the registers.
inline constexpr std::uint64_t rarely = 1;

struct Instruction {
  Kind kind = Kind::constant;
  Op op = Op::literal;
  Math math = Math::exact;
  /// `compute`: what the op would otherwise have to guard against cannot happen, or gives a value that is not used. A
  /// divisor is not 0 and its quotient fits, a shift count is in range, a float fits the integer that it is cast to,
  /// `maximum` and `minimum` see no NaN, and the operand of a root or logarithm is not subnormal.
  bool unchecked = false;
  /// `load` and `store`: the data will not be used again soon, so it should not displace what is in the caches.
  bool streaming = false;
  Type type;  ///< Of the result; for `store`, `scatter` and `set`, of the value.
  MemoryId memory = 0;
  std::uint64_t payload = 0;
  jit::SmallVector<ValueId, 3> operands;
  std::vector<std::uint8_t> selection;

  friend bool operator==(const Instruction&, const Instruction&) = default;
};

/// A number in the code, or else the argument word that holds it.
struct MapNumber {
  std::int64_t value = 0;
  bool fixed = true;
};

/// Matrices of one shape in a global memory. Their lines are contiguous, and start at multiples of 16 bytes.
struct TileMap {
  /// Origins are below so many bytes, and not negative.
  static constexpr std::int64_t reach = std::int64_t{0x7fff0000} * 16;

  std::uint32_t word = 0;      ///< Holds the memory's address.
  DType element = DType::f16;  ///< A copy rounds f32 to TF32.
  int tile_lines = 0;          ///< That one copy takes, up to 256.
  MapNumber length;
  MapNumber lines;
  MapNumber pitch;  ///< In elements.
};

/// What a kernel declares in order to use `Feature::matrix_pipeline`. Its first shared memory holds the tiles.
struct Pipeline {
  static constexpr std::size_t most_maps = 3;

  std::vector<TileMap> maps;
  std::vector<int> signals;  ///< The arrivals that each needs in a round.
};

struct Kernel {
  std::string name;  ///< A C identifier. A user's words come into it only through the `symbol_attribute`.
  int threads = 1;
  std::uint32_t argument_words = 0;
  std::vector<Memory> memories;
  std::vector<Instruction> code;
  /// What the code was built for and with, under keys such as `accy.backend.kind`.
  std::map<std::string, std::string> attributes;
  /// A hint: the registers of a compute unit should be divided among this many groups. 0 leaves it open.
  int resident_groups = 0;
  Pipeline pipeline{};
  /// A hint: in this order the values just fit a core's registers, so a compiler should leave it.
  bool keeps_order = false;
};

/// Whether the result depends on nothing but the operands, so that equal instructions may be merged.
inline bool is_pure(Kind kind) { return kind <= Kind::any_lane || kind == Kind::group_id || kind == Kind::thread_id; }

inline bool accesses_memory(Kind kind) { return kind >= Kind::load && kind <= Kind::compare_exchange; }
inline bool opens_block(Kind kind) {
  return kind == Kind::if_begin || kind == Kind::if_else || kind == Kind::loop_begin;
}
inline bool closes_block(Kind kind) { return kind == Kind::if_else || kind == Kind::if_end || kind == Kind::loop_end; }

/// Whether other instructions may name it as an operand.
inline bool has_result(Kind kind) {
  return is_pure(kind) || kind == Kind::load || kind == Kind::gather || kind == Kind::atomic ||
         kind == Kind::compare_exchange || kind == Kind::local || kind == Kind::get || spans_subgroup(kind) ||
         kind == Kind::fragment || kind == Kind::fragment_get;
}

std::string to_string(Type type);
std::string to_string(const Instruction& instruction);
std::string to_string(const Kernel& kernel);

/// Throws `ErrorCode::internal` when types, operands or nesting are wrong.
void verify(const Kernel& kernel);

}  // namespace accy::kir
