// Writes kernel IR as ordinary C++ expressions, folding integer constants and merging equal pure instructions.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "jit/kir/kernel.hpp"

namespace accy::kir {

class Builder;

/// A handle to an instruction's result. The default one is absent, which as a mask means every lane.
struct Value {
  Builder* builder = nullptr;
  ValueId id = 0;

  explicit operator bool() const { return builder != nullptr; }
  [[nodiscard]] Type type() const;
  [[nodiscard]] DType element() const { return type().element; }
  [[nodiscard]] int lanes() const { return type().lanes; }
  /// The bits of every lane, when this is a constant.
  [[nodiscard]] std::optional<Bits> constant() const;
};

/// A mutable variable.
struct Local {
  Value declaration;

  [[nodiscard]] Value get() const;
  void set(Value value) const;
};

struct AccessHints {
  int alignment = 0;  ///< In bytes; 0 for that of one element.
  bool streaming = false;
};

class Builder {
 public:
  /// Appends to `kernel`, which must outlive the builder.
  explicit Builder(Kernel& kernel) : kernel_(kernel) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  [[nodiscard]] Kernel& kernel() const { return kernel_; }
  [[nodiscard]] const Instruction& operator[](Value value) const { return kernel_.code[value.id]; }

  /// Every other member ends here. It may give an earlier value in place of a new one.
  Value append(Instruction instruction);

  Value constant(Type type, Bits bits);
  /// `value` converted to the type.
  Value integer(Type type, std::int64_t value);
  Value real(Type type, double value);
  Value argument(DType type, std::uint32_t word);

  /// Scalar operands are splat to the lanes of the others. The result type follows from the op and its operands.
  Value compute(Op op, std::span<const Value> operands, Math math = Math::exact, bool unchecked = false);
  Value compute(Op op, std::initializer_list<Value> operands, Math math = Math::exact, bool unchecked = false) {
    return compute(op, std::span(operands.begin(), operands.size()), math, unchecked);
  }
  Value unchecked(Op op, Value a, Value b) { return compute(op, {a, b}, Math::exact, true); }
  Value cast(Value value, DType to, bool unchecked = false);
  Value bit_cast(Value value, DType to);

  /// `value` itself when it has these lanes already.
  Value splat(Value value, int lanes);
  Value iota(Type type);
  Value extract(Value vector, int lane);
  Value pack(std::span<const Value> scalars);
  Value shuffle(Value a, Value b, std::vector<std::uint8_t> selection);
  Value any_lane(Value mask);

  MemoryId declare(const Memory& memory);
  Value load(MemoryId memory, Value index, int lanes = 1, Value mask = {}, AccessHints hints = {});
  void store(MemoryId memory, Value index, Value value, Value mask = {}, AccessHints hints = {});
  Value gather(MemoryId memory, Value indices, Value mask = {});
  void scatter(MemoryId memory, Value indices, Value value, Value mask = {});
  void prefetch(MemoryId memory, Value index, CacheLevel level = CacheLevel::second);
  Value atomic(Op op, MemoryId memory, Value index, Value value);
  Value compare_exchange(MemoryId memory, Value index, Value expected, Value desired);

  Local local(Value initial);

  using Block = std::function<void()>;
  void if_(Value condition, const Block& then, const Block& otherwise = {});
  void if_rarely(Value condition, const Block& then);
  void while_(const std::function<Value()>& condition, const Block& body);
  /// Counts from `begin` while below `end`.
  void for_(Value begin, Value end, Value step, const std::function<void(Value)>& body);
  void for_(Value begin, Value end, std::int64_t step, const std::function<void(Value)>& body) {
    for_(begin, end, integer(begin.type(), step), body);
  }

  Value group_id();
  Value thread_id();
  void barrier();
  Value shuffle_xor(Value value, int distance);
  Value shuffle_from(Value value, Value place);
  Value ballot(Value condition);

  /// Whether `value` may be used at the current position, that is, its block is still open.
  [[nodiscard]] bool visible(Value value) const { return open_[block_of_[value.id]] != 0; }

 private:
  Value add(Kind kind, Type type, std::initializer_list<Value> operands, std::uint64_t payload = 0);
  Value access(Kind kind, Type type, MemoryId memory, std::initializer_list<Value> operands, AccessHints hints = {});

  Kernel& kernel_;
  std::unordered_multimap<std::size_t, ValueId> pure_;
  std::vector<std::uint32_t> block_of_;
  std::vector<std::uint8_t> open_{1};
  std::vector<std::uint32_t> nesting_{0};
};

inline Type Value::type() const { return (*builder)[*this].type; }

/// `number` as a constant of the type of `like`.
template <class Number>
Value constant_like(Value like, Number number) {
  if constexpr (std::is_same_v<Number, Value>) {
    return number;
  } else if constexpr (std::is_floating_point_v<Number>) {
    return like.builder->real(like.type(), number);
  } else {
    return like.builder->integer(like.type(), static_cast<std::int64_t>(number));
  }
}

template <class T>
concept Operand = std::same_as<T, Value> || std::is_arithmetic_v<T>;

template <class A, class B>
concept Operands = Operand<A> && Operand<B> && (std::same_as<A, Value> || std::same_as<B, Value>);

/// `op` under `Math::exact`, where either operand may be a C++ number.
template <class A, class B>
  requires Operands<A, B>
Value apply(Op op, A a, B b) {
  if constexpr (std::is_same_v<A, Value>) {
    return a.builder->compute(op, {a, constant_like(a, b)});
  } else {
    return b.builder->compute(op, {constant_like(b, a), b});
  }
}

#define ACCY_KIR_BINARY(name, op, first, second) \
  template <class A, class B>                    \
    requires Operands<A, B>                      \
  Value name(A a, B b) {                         \
    return apply(Op::op, first, second);         \
  }
ACCY_KIR_BINARY(operator+, add, a, b)
ACCY_KIR_BINARY(operator-, subtract, a, b)
ACCY_KIR_BINARY(operator*, multiply, a, b)
ACCY_KIR_BINARY(operator/, divide, a, b)
ACCY_KIR_BINARY(operator%, modulo, a, b)
ACCY_KIR_BINARY(operator&, bit_and, a, b)
ACCY_KIR_BINARY(operator|, bit_or, a, b)
ACCY_KIR_BINARY(operator^, bit_xor, a, b)
ACCY_KIR_BINARY(operator<<, shift_left, a, b)
ACCY_KIR_BINARY(operator>>, shift_right, a, b)
ACCY_KIR_BINARY(operator<, less, a, b)
ACCY_KIR_BINARY(operator<=, less_equal, a, b)
ACCY_KIR_BINARY(operator>, less, b, a)
ACCY_KIR_BINARY(operator>=, less_equal, b, a)
ACCY_KIR_BINARY(equal, equal, a, b)
ACCY_KIR_BINARY(not_equal, not_equal, a, b)
ACCY_KIR_BINARY(maximum, maximum, a, b)
ACCY_KIR_BINARY(minimum, minimum, a, b)
#undef ACCY_KIR_BINARY

inline Value operator-(Value a) { return a.builder->compute(Op::negate, {a}); }
inline Value operator~(Value a) { return a.builder->compute(Op::bit_not, {a}); }

template <class A, class B>
  requires Operands<A, B>
Value where(Value condition, A a, B b) {
  if constexpr (std::is_same_v<A, Value>) {
    return a.builder->compute(Op::where, {condition, a, constant_like(a, b)});
  } else {
    return b.builder->compute(Op::where, {condition, constant_like(b, a), b});
  }
}

/// The lanes that are set in both masks, of which either may be absent.
inline Value both(Value a, Value b) {
  if (a && b) return a & b;
  return a ? a : b;
}

}  // namespace accy::kir
