// Work on several queues of one device.
#include <accy/runtime/tensor.hpp>
#include <accy/runtime/views.hpp>

#include "support/devices.hpp"

namespace accy {
namespace {

using std::vector;

constexpr int count = 1 << 16;

class Queues : public testing::DeviceTest {
 protected:
  template <class Work>
  static auto on(const Queue& queue, Work work) {
    const QueueScope scope(queue);
    return work();
  }
};
ACCY_ON_EVERY_DEVICE(Queues);

TEST_P(Queues, AreDistinct) {
  const Queue queue = dev().new_queue();
  EXPECT_EQ(queue.device(), dev());
  EXPECT_NE(queue, dev().new_queue());
  EXPECT_NE(queue, dev().default_queue());
  EXPECT_EQ(dev().default_queue(), dev().default_queue());
}

TEST_P(Queues, FollowEvents) {
  const Queue producer = dev().new_queue();
  const Queue consumer = dev().new_queue();
  const auto x = on(producer, [] { return full<int>(dev(), {count}, 5); });
  const Event filled = producer.record();
  consumer.wait(filled);
  device("cpu").default_queue().wait(filled);
  const auto y = on(consumer, [&] { return flip(x).copy(); });
  consumer.synchronize();
  EXPECT_TRUE(filled.reached());
  EXPECT_EQ(y.to_vector(), vector<int>(count, 5));
}

TEST_P(Queues, AreWaitedForByHostReadsAfterTheirHandleIsGone) {
  const auto x = zeros<int>(dev(), {count});
  on(dev().new_queue(), [&] { flip(x).copy_from(vector<int>(count, 9)); });
  EXPECT_EQ(x.to_vector(), vector<int>(count, 9));
}

TEST_P(Queues, DoNotSeeDroppedMemoryReused) {
  const Queue reader = dev().new_queue();
  vector<Tensor<int, 1>> copies;
  for (int round = 0; round < 20; ++round) {
    const auto x = full<int>(dev(), {count}, round);
    copies.push_back(on(reader, [&] { return flip(x).copy(); }));
  }
  for (int round = 0; round < 20; ++round) EXPECT_EQ(copies[round].to_vector(), vector<int>(count, round));
}

}  // namespace
}  // namespace accy
