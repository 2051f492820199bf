// Vectors mean the same on every machine, whether it has them or they are split into scalars.
#include "jit/kir/evaluate.hpp"

namespace accy::test {
namespace {

using kir::Builder;
using kir::Kernel;
using kir::MemoryId;
using Words = std::vector<std::int32_t>;

constexpr int lanes = 8;
constexpr kir::Type vector{DType::i32, lanes};

class Lanes : public BackendTest {
 protected:
  Kernel kernel{.name = "lanes"};
  Builder builder{kernel};
  Value zero = builder.integer({DType::i32}, 0);

  MemoryId memory(std::uint32_t word, DType type = DType::i32) {
    return builder.declare({.element = type, .word = word});
  }
  /// Set in the lanes whose bit is set in the group's id.
  Value mask_of_group() { return not_equal((builder.group_id() >> builder.iota(vector)) & 1, 0); }

  template <class T>
  void check_masked_copies(int alignment) {
    constexpr int masks = 1 << lanes;
    constexpr int count = masks * lanes;
    const MemoryId in = memory(0, detail::dtype_of<T>);
    const Value index = builder.group_id() * lanes;
    const kir::AccessHints hints{.alignment = alignment};
    builder.store(memory(1, detail::dtype_of<T>), index, builder.load(in, index, lanes, mask_of_group(), hints));
    builder.store(memory(2, detail::dtype_of<T>), index, builder.load(in, index, lanes), mask_of_group(), hints);

    std::vector<T> source(count);
    for (int k = 0; k < count; ++k) source[k] = static_cast<T>(k % 100 + 1);
    std::vector<T> loaded(count, 111);
    std::vector<T> stored(count, 111);
    run(kernel, masks, source, loaded, stored);
    for (int k = 0; k < count; ++k) {
      const bool set = (k / lanes >> k % lanes & 1) != 0;
      ASSERT_EQ(loaded[k], set ? source[k] : 0) << k;
      ASSERT_EQ(stored[k], set ? source[k] : 111) << k;
    }
  }
};
ACCY_ON_EVERY_MACHINE(Lanes);

TEST_P(Lanes, EveryMaskHoldsOnBytes) { check_masked_copies<std::uint8_t>(8); }
TEST_P(Lanes, EveryMaskHoldsOnAlignedFloats) { check_masked_copies<float>(32); }
TEST_P(Lanes, EveryMaskHoldsOnUnalignedDoubles) { check_masked_copies<double>(0); }

TEST_P(Lanes, GatherAndScatterSkipMaskedIndices) {
  const Value lane = builder.iota(vector);
  const Value wanted = not_equal(lane % 3, 0);
  const Value mirrored = where(wanted, lanes - 1 - lane, 1 << 30);
  builder.store(memory(1), zero, builder.gather(memory(0), mirrored, wanted));
  builder.scatter(memory(2), mirrored, lane, wanted);
  Words gathered(lanes, -1);
  Words scattered(lanes, -1);
  run(kernel, 1, Words{10, 11, 12, 13, 14, 15, 16, 17}, gathered, scattered);
  EXPECT_EQ(gathered, (Words{0, 16, 15, 0, 13, 12, 0, 10}));
  EXPECT_EQ(scattered, (Words{7, -1, 5, 4, -1, 2, 1, -1}));
}

TEST_P(Lanes, ShufflePackAndExtractMoveTheNamedLanes) {
  const Value x = builder.load(memory(0), zero, 4);
  const Value ends = builder.pack(std::vector{builder.extract(x, 3), zero, zero - 1, builder.extract(x, 0)});
  builder.store(memory(1), zero, builder.shuffle(x, ends, {7, 0, 6, 1, 5, 2, 4, 2}));
  Words out(lanes);
  run(kernel, 1, Words{10, 11, 12, 13}, out);
  EXPECT_EQ(out, (Words{10, 10, -1, 11, 0, 12, 13, 12}));
}

TEST_P(Lanes, LocalsCarryVectorsUntilNoLaneIsLeft) {
  const kir::Local number = builder.local(builder.iota(vector) + 1);
  const kir::Local steps = builder.local(builder.integer(vector, 0));
  builder.while_([&] { return builder.any_lane(number.get() > 1); },
                 [&] {
                   const Value n = number.get();
                   steps.set(steps.get() + builder.cast(n > 1, DType::i32));
                   number.set(where(n > 1, where(equal(n & 1, 0), n / 2, 3 * n + 1), n));
                 });
  builder.store(memory(0), zero, steps.get());
  Words collatz(lanes);
  run(kernel, 1, collatz);
  EXPECT_EQ(collatz, (Words{0, 1, 7, 2, 5, 8, 16, 3}));
}

}  // namespace
}  // namespace accy::test
