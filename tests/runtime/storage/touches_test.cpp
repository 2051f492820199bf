// What a call tells a stream that runs independent launches side by side.
#include <accy/accy.hpp>

#include "runtime/device_state.hpp"
#include "support/devices.hpp"

namespace accy::detail {
namespace {

/// Runs nothing, and keeps what each launch says that it touches.
class Listener : public jit::Stream {
 public:
  Listener() : jit::Stream(true) {}

  void launch(const jit::Code& /*code*/, std::int64_t /*groups*/, std::span<const std::uint64_t> /*words*/) override {
    ++undeclared;
  }
  void launch_touching(const jit::Code& /*code*/, std::int64_t /*groups*/, std::span<const std::uint64_t> /*words*/,
                       std::span<const jit::Touch> touches) override {
    launches.emplace_back(touches.begin(), touches.end());
  }
  void upload(jit::Address /*to*/, std::span<const std::byte> /*from*/) override {}
  void download(std::span<std::byte> /*to*/, jit::Address /*from*/) override {}
  void copy(jit::Address /*to*/, jit::Address /*from*/, std::size_t /*bytes*/) override {}
  std::shared_ptr<jit::Marker> mark(bool timed) override { return real_->mark(timed); }
  void wait(jit::Marker& /*marker*/) override {}
  void synchronize() override {}

  std::vector<std::vector<jit::Touch>> launches;
  int undeclared = 0;

 private:
  std::unique_ptr<jit::Stream> real_ = state_of(device("cpu")).driver().new_stream();
};

class Touches : public ::testing::Test {
 protected:
  void SetUp() override {
    heard().launches.clear();
    heard().undeclared = 0;
  }

  static QueueState& queue() {
    static auto& state = *new QueueState(state_of(device("cpu")), std::make_unique<Listener>());
    return state;
  }
  static Listener& heard() { return dynamic_cast<Listener&>(queue().stream()); }

  template <class T>
  static bool is(const jit::Touch& touch, const T* begin, const T* end, bool writes) {
    return touch.begin == reinterpret_cast<jit::Address>(begin) && touch.end == reinterpret_cast<jit::Address>(end) &&
           touch.writes == writes;
  }

  QueueScope scope_{Queue(std::shared_ptr<QueueState>(&queue(), [](QueueState* /*lasting*/) {}))};
};

TEST_F(Touches, SpanEachViewFromItsLowestElementToItsHighest) {
  const auto x = empty<float>(device("cpu"), {10, 10});
  const auto y = empty<float>(device("cpu"), {6, 4});
  const auto view = flip(slice(slice(x, axis<0>, 2, 8), axis<1>, 1, 9, 2), axis<0>);
  trace("negate", [](In<float, 2> from, Out<float, 2> to) { to = -from; })(view, y);
  ASSERT_EQ(heard().launches.size(), 1);
  ASSERT_EQ(heard().launches[0].size(), 2);
  EXPECT_TRUE(is(heard().launches[0][0], x.data() + 21, x.data() + 78, false));
  EXPECT_TRUE(is(heard().launches[0][1], y.data(), y.data() + 24, true));
}

TEST_F(Touches, AreWholeWords) {
  const auto x = empty<std::uint8_t>(device("cpu"), {16});
  trace("count", [](InOut<std::uint8_t, 1> bytes) { bytes = bytes + 1; })(slice(x, axis<0>, 5, 10));
  EXPECT_TRUE(is(heard().launches.at(0).at(0), x.data() + 4, x.data() + 12, true));
}

TEST_F(Touches, IncludeResultsAndTemporariesInEveryStep) {
  const auto x = empty<float>(device("cpu"), {50, 50});
  const auto y = trace("cube", [](In<float, 2> a) { return matmul(matmul(a, a), a); })(x);
  ASSERT_GE(heard().launches.size(), 2);
  for (const std::vector<jit::Touch>& touches : heard().launches) {
    ASSERT_EQ(touches.size(), 3);
    EXPECT_TRUE(is(touches[1], y.data(), y.data() + 2500, true));
    EXPECT_TRUE(touches[2].writes);
    EXPECT_GE(touches[2].end - touches[2].begin, 2500 * sizeof(float));
  }
}

TEST_F(Touches, AreLeftOpenByALaunchThatMayWriteAFaultRecord) {
  const auto x = empty<float>(device("cpu"), {8});
  const auto at = empty<int>(device("cpu"), {8});
  const auto pick = trace("pick", [](In<float, 1> from, In<int, 1> places) { return take(from, places, axis<0>); });
  pick(x, at);
  EXPECT_TRUE(heard().launches.empty());
  EXPECT_EQ(heard().undeclared, 1);
}

}  // namespace
}  // namespace accy::detail
