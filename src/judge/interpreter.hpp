// The reference interpreter: evaluates a program as written, one whole array at a time, on the host.
//
// It decides whether generated code is right, so it shares no shape rule and no arithmetic with the optimiser or the
// planner. Every op is rounded to its own type whatever the math tier, and reductions round once, at the end.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include <accy/ir/dtype.hpp>
#include <accy/ir/program.hpp>

namespace accy::judging {

using namespace detail;

/// Dense and row-major.
struct Array {
  template <class T>
  static Array of(std::vector<std::int64_t> shape, const std::vector<T>& values) {
    Array array{dtype_of<T>, std::move(shape), {}};
    array.elements.reserve(values.size());
    for (const T value : values) array.elements.push_back(to_bits(value));
    return array;
  }

  template <class T>
  [[nodiscard]] std::vector<T> values() const {
    std::vector<T> typed;
    typed.reserve(elements.size());
    for (const Bits bits : elements) typed.push_back(from_bits<T>(bits));
    return typed;
  }

  friend bool operator==(const Array&, const Array&) = default;

  DType dtype = DType::f32;
  std::vector<std::int64_t> shape{};
  std::vector<Bits> elements{};
};

class Values;
/// Is shown each node once, after its operands. One that is in no body has its value by then.
using Observer = std::function<void(ir::NodeId, const Values&)>;

/// Takes the buffers that are not results, which share no memory, and gives all buffers as the program leaves them,
/// results included. Throws the `ErrorCode` that a launch must. A Group kernel is not observed, and runs with
/// subgroups of that size.
std::vector<Array> interpret(const ir::ProgramView& program, std::vector<Array> buffers,
                             std::span<const Bits> scalars = {}, const Observer& observe = {}, int subgroup_size = 32);

}  // namespace accy::judging
