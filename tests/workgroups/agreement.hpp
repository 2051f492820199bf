// Runs a Group kernel on a device and in the reference interpreter, and compares every buffer bit for bit.
#pragma once

#include <vector>

#include <accy/accy.hpp>

#include "support/data.hpp"
#include "support/devices.hpp"
#include "support/programs.hpp"

namespace accy::testing {

/// The arguments of a call, as the interpreter takes them.
struct Snapshot {
  template <class... X>
  explicit Snapshot(Groups counts, const X&... x) {
    for (const std::int64_t count : {counts.x, counts.y, counts.z}) add(count);
    (add(x), ...);
  }

  template <class T, int Rank>
  void add(const Tensor<T, Rank>& x) {
    const Shape<Rank> shape = x.shape();
    buffers.push_back(Array::of({shape.begin(), shape.end()}, x.to_vector()));
  }
  template <class Number>
  void add(Number number) {
    scalars.push_back(detail::to_bits(number));
  }

  std::vector<Array> buffers;
  std::vector<detail::Bits> scalars;
};

class GroupTest : public DeviceTest {
 protected:
  /// Scalars must have their parameters' types.
  template <class Body, class... X>
  static ::testing::AssertionResult agrees(const Body& body, Groups counts, const X&... x) {
    const Snapshot before(counts, x...);
    trace("test", body).launch(counts, x...);
    return same(recorded(body), before, Snapshot(counts, x...));
  }

  /// Small whole numbers of either sign, so that sums of floats are exact.
  template <class T, std::size_t Rank>
  static auto numbers(const Extent (&shape)[Rank], unsigned seed = 1) {
    std::int64_t count = 1;
    for (const Extent extent : shape) count *= extent.value;
    std::mt19937 engine(seed);
    std::vector<int> values(count);
    for (int& value : values) value = static_cast<int>(engine() % 101) - 50;
    return tensor(dev(), std::vector<T>(values.begin(), values.end()), shape);
  }

 private:
  static ::testing::AssertionResult same(const jit::Program& program, const Snapshot& before, const Snapshot& after) {
    const std::vector<Array> wanted =
        judging::interpret(program.view(), before.buffers, before.scalars, {}, dev().profile().subgroup_size);
    for (std::size_t k = 0; k < wanted.size(); ++k) {
      auto result = all_equal(after.buffers[k].elements, wanted[k].elements);
      if (!result) return result << " in buffer " << k;
    }
    return ::testing::AssertionSuccess();
  }
};

}  // namespace accy::testing
