// The caller's CUDA streams, and pinned memory. The stream of another queue stands for the caller's.
#include <algorithm>
#include <vector>

#include <accy/interop/capture.hpp>
#include <accy/interop/cuda.hpp>
#include <accy/interop/span.hpp>
#include <accy/runtime/views.hpp>

#include "support/devices.hpp"

namespace accy::testing {
namespace {

using Ints = std::vector<int>;

class Cuda : public DeviceTest {};
INSTANTIATE_TEST_SUITE_P(, Cuda, ::testing::Values("cuda"));

TEST_P(Cuda, ABorrowedQueueWorksInOrderOnTheStream) {
  const Queue owner = dev().new_queue();
  CUstream_st* const stream = cuda::stream_of(owner);
  const auto pinned = cuda::empty_pinned<int>(dev(), {1 << 24});
  std::ranges::fill(as_span(pinned), 3);
  Tensor<int, 1> x;
  {
    const Queue queue = cuda::borrow_queue(dev(), stream);
    EXPECT_EQ(cuda::stream_of(queue), stream);
    EXPECT_EQ(cuda::borrow_queue(dev(), stream), queue);
    const QueueScope scope(queue);
    x = cuda::mapped(dev(), pinned).copy();
    const Event copied = queue.record();
    owner.synchronize();
    EXPECT_TRUE(copied.reached());
    x = x.copy();
  }
  EXPECT_NE(cuda::stream_of(dev().new_queue()), stream);
  EXPECT_EQ(x.to_vector(), Ints(1 << 24, 3));
}

TEST_P(Cuda, BorrowsTheDefaultStreamButNotAPerThreadOne) {
  const QueueScope scope(cuda::borrow_queue(dev(), nullptr));
  EXPECT_EQ(full<int>(dev(), {2}, 4).to_vector(), (Ints{4, 4}));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"per-thread"},
                     [] { return cuda::borrow_queue(dev(), reinterpret_cast<CUstream_st*>(2)); }));
}

TEST_P(Cuda, PinnedMemoryIsTheHostsAndFeedsReplays) {
  auto pinned = cuda::empty_pinned<int>(dev(), {2, 2});
  EXPECT_EQ(pinned.device().backend(), Backend::cpu);
  pinned.copy_from(Ints{1, 2, 3, 4});
  const auto uploaded = pinned.to(dev());
  Tensor<int, 2> copied;
  Tensor<int, 2> transposed;
  const Recording step = capture(dev(), [&] {
    copied = cuda::mapped(dev(), pinned).copy();
    transposed = cuda::mapped(dev(), transpose(pinned)).copy();
  });
  as_span(pinned)[1] = 9;
  pinned = {};
  step.replay();
  EXPECT_EQ(uploaded.to_vector(), (Ints{1, 2, 3, 4}));
  EXPECT_EQ(copied.to_vector(), (Ints{1, 9, 3, 4}));
  EXPECT_EQ(transposed.to_vector(), (Ints{1, 3, 9, 4}));
}

TEST_P(Cuda, MapsOnlyPinnedMemory) {
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"not pinned"},
                     [] { return cuda::mapped(dev(), empty<int>(device("cpu"), {4})); }));
  EXPECT_TRUE(throws(ErrorCode::device_mismatch, {"not on the CPU"},
                     [] { return cuda::mapped(dev(), empty<int>(dev(), {4})); }));
  EXPECT_EQ(cuda::mapped(dev(), cuda::empty_pinned<int>(dev(), {0})).size(), 0);
}

TEST(CudaInterop, RefusesOtherDevices) {
  const Device cpu = device("cpu");
  const auto refuses = [](auto action) { return throws(ErrorCode::device_mismatch, {"not a CUDA device"}, action); };
  EXPECT_TRUE(refuses([&] { return cuda::borrow_queue(cpu, nullptr); }));
  EXPECT_TRUE(refuses([&] { return cuda::stream_of(cpu.default_queue()); }));
  EXPECT_TRUE(refuses([&] { return cuda::empty_pinned<int>(cpu, {1}); }));
  EXPECT_TRUE(refuses([&] { return cuda::mapped(cpu, empty<int>(cpu, {1})); }));
}

}  // namespace
}  // namespace accy::testing
