// Making, sharing, copying and viewing tensors, on every device.
#include <array>
#include <cmath>
#include <list>
#include <numeric>
#include <thread>

#include <accy/runtime/tensor.hpp>
#include <accy/runtime/views.hpp>

#include "support/devices.hpp"

namespace accy {
namespace {

using std::vector;
using testing::throws;

class Tensors : public testing::DeviceTest {
 protected:
  /// 0, 1, 2 and so on, in row-major order.
  static Tensor<int, 2> counting(int rows, int columns) {
    vector<int> host(rows * columns);
    std::iota(host.begin(), host.end(), 0);
    return tensor(dev(), host, {rows, columns});
  }
};
ACCY_ON_EVERY_DEVICE(Tensors);

TEST_P(Tensors, ReportTheirLayout) {
  const auto x = empty<float>(dev(), {2U, std::int8_t{3}, std::size_t{4}});
  EXPECT_EQ(x.shape(), (Shape<3>{2, 3, 4}));
  EXPECT_EQ(x.strides(), (Shape<3>{12, 4, 1}));
  EXPECT_EQ(x.shape(-1), 4);
  EXPECT_EQ(x.size(), 24);
  EXPECT_EQ(x.device(), dev());
  EXPECT_EQ(empty<f16>(dev(), x.shape()).shape(), x.shape());
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"axis 3", "[2, 3, 4]"}, [&] { (void)x.shape(3); }));
}

TEST_P(Tensors, TakeAnyHostRange) {
  const double plain[] = {1.5, 2.5};
  EXPECT_EQ(tensor(dev(), plain).to_vector(), (vector{1.5, 2.5}));
  EXPECT_EQ(tensor(dev(), {3, 4}).to_vector(), (vector{3, 4}));
  EXPECT_EQ(tensor(dev(), std::list{5, 6}, {2, 1}).to_vector(), (vector{5, 6}));
  EXPECT_EQ(tensor(dev(), vector{true, false, true}).to_vector(), (vector{true, false, true}));
  EXPECT_EQ(tensor(dev(), std::array{7.F}, {}).item(), 7);
}

TEST_P(Tensors, AreFilledInEveryElementSize) {
  EXPECT_EQ(full<bool>(dev(), {3}, true).to_vector(), vector<bool>(3, true));
  EXPECT_EQ(full<bf16>(dev(), {}, -2.5).item(), -2.5F);
  EXPECT_EQ(full<float>(dev(), {33, 31}, 1).to_vector(), vector<float>(1023, 1));
  EXPECT_TRUE(std::signbit(full<double>(dev(), {1}, -0.0).item()));
  EXPECT_EQ(zeros<std::int64_t>(dev(), {5}).to_vector(), vector<std::int64_t>(5));
}

TEST_P(Tensors, MayBeEmpty) {
  const auto x = zeros<float>(dev(), {4, 0});
  EXPECT_EQ(x.size(), 0);
  EXPECT_EQ(transpose(x).copy().shape(), (Shape<2>{0, 4}));
  EXPECT_TRUE(reshape(x, {0, 7}).to_vector().empty());
}

TEST_P(Tensors, RefuseBadShapes) {
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"[2, -3]"}, [] { (void)empty<float>(dev(), {2, -3}); }));
  EXPECT_TRUE(
      throws(ErrorCode::limit_exceeded, {"4294967296"}, [] { (void)empty<char>(dev(), {1L << 32, 1L << 32}); }));
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, {}, [] { (void)empty<float>(dev(), {std::size_t{0} - 1}); }));
  EXPECT_TRUE(throws(ErrorCode::shape_mismatch, {"[2, 2]", "3"}, [] { (void)tensor(dev(), vector{1, 2, 3}, {2, 2}); }));
  EXPECT_TRUE(throws(ErrorCode::shape_mismatch, {"item", "[2, 3]"}, [] { (void)counting(2, 3).item(); }));
  vector<int> small(5);
  EXPECT_TRUE(throws(ErrorCode::shape_mismatch, {"copy_to", "6", "5"}, [&] { counting(2, 3).copy_to(small); }));
}

TEST_P(Tensors, ShareUntilCopied) {
  auto x = counting(1, 2);
  const Tensor<const int, 2> shared = x;
  const auto copied = x.copy();
  x.copy_from(vector{8, 9});
  x = counting(3, 3);
  EXPECT_EQ(shared.to_vector(), (vector{8, 9}));
  EXPECT_EQ(copied.to_vector(), (vector{0, 1}));
}

TEST_P(Tensors, RefuseUseWithoutMemory) {
  Tensor<int, 2> x;
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"holds no memory"}, [&] { (void)x.to_vector(); }));
  x = counting(1, 1);
  EXPECT_EQ(x.item(), 0);
}

TEST_P(Tensors, MoveBetweenAllDevices) {
  for (const Device& other : devices()) {
    const auto moved = transpose(counting(2, 3)).to(other);
    EXPECT_EQ(moved.device(), other);
    EXPECT_TRUE(moved.is_contiguous());
    EXPECT_EQ(moved.to(dev()).to_vector(), (vector{0, 3, 1, 4, 2, 5}));
  }
}

TEST_P(Tensors, BorrowMemory) {
  const auto x = counting(2, 3);
  const int* last = x.data() + 5;
  const Tensor<const int, 2> backwards = borrow(dev(), last, {2, 2}, {-3, -2});
  EXPECT_EQ(backwards.to_vector(), (vector{5, 3, 2, 0}));
  borrow(dev(), x.data(), {2}).copy_from(vector{7, 7});
  EXPECT_EQ(x.to_vector(), (vector{7, 7, 2, 3, 4, 5}));

  int* null = nullptr;
  auto* odd = reinterpret_cast<int*>(reinterpret_cast<std::uintptr_t>(last) + 1);
  EXPECT_EQ(borrow(dev(), null, {0}).size(), 0);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"null"}, [&] { (void)borrow(dev(), null, {1}); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"aligned"}, [&] { (void)borrow(dev(), odd, {1}); }));
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, {"strides"}, [&] { (void)borrow(dev(), last, {2}, {INT64_MIN}); }));
}

TEST_P(Tensors, KeepABorrowedOwnerAsLongAsAnyView) {
  auto owner = std::make_shared<Tensor<int, 2>>(counting(2, 3));
  const std::weak_ptr watch = owner;
  auto view = flip(borrow(dev(), owner->data(), {3}, {2}, owner));
  owner.reset();
  EXPECT_FALSE(watch.expired());
  const auto copied = view.copy();
  view = {};
  dev().synchronize();
  EXPECT_TRUE(watch.expired());
  EXPECT_EQ(copied.to_vector(), (vector{4, 2, 0}));
}

TEST_P(Tensors, ServeManyThreads) {
  const auto shared = counting(4, 4);
  vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      for (int round = 0; round < 50; ++round) {
        const vector<int> host(1 + round % 5 * 100, thread * 100 + round);
        EXPECT_EQ(tensor(dev(), host).copy().to_vector(), host);
        EXPECT_EQ(slice(reshape(shared, {16}), axis<0>, thread, thread + 1).item(), thread);
      }
    });
  }
}

TEST_P(Tensors, ViewsRearrangeElements) {
  const auto x = counting(2, 3);
  EXPECT_EQ(transpose(x).to_vector(), (vector{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ((permute<-1, 0, 1>(reshape(x, {1, -1, 3})).shape()), (Shape<3>{3, 1, 2}));
  EXPECT_EQ(slice(x, axis<1>, -3, 3, 2).to_vector(), (vector{0, 2, 3, 5}));
  EXPECT_EQ(slice(x, axis<0>, 2, 1).shape(), (Shape<2>{0, 3}));
  EXPECT_EQ(flip(x, axis<-1>).to_vector(), (vector{2, 1, 0, 5, 4, 3}));
  EXPECT_EQ(reshape(flip(x), {6}).to_vector(), (vector{5, 4, 3, 2, 1, 0}));
  EXPECT_EQ(expand_dims(x, axis<0, -1>).shape(), (Shape<4>{1, 2, 3, 1}));
  const auto column = slice(x, axis<1>, 1, 2);
  EXPECT_EQ(squeeze(column, axis<1>).to_vector(), (vector{1, 4}));
  EXPECT_EQ(broadcast_to(column, {2, 2, 2}).to_vector(), (vector{1, 1, 4, 4, 1, 1, 4, 4}));
  EXPECT_EQ(reshape(slice(column, axis<0>, 1, 2), {}).item(), 4);
}

TEST_P(Tensors, ViewsShareMemory) {
  const auto x = counting(2, 3);
  slice(transpose(x), axis<0>, 1, 3).copy_from(vector{10, 40, 20, 50});
  EXPECT_EQ(x.to_vector(), (vector{0, 10, 20, 3, 40, 50}));
}

TEST_P(Tensors, ViewsRefuseWhatTheyCannotShare) {
  const auto x = counting(2, 3);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"[3, 2]", "copy()"}, [&] { (void)reshape(transpose(x), {6}); }));
  EXPECT_TRUE(throws(ErrorCode::shape_mismatch, {"[2, 3]", "[4, -1]"}, [&] { (void)reshape(x, {4, -1}); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"[-1, -1]"}, [&] { (void)reshape(x, {-1, -1}); }));
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"end 4", "[2, 3]"}, [&] { (void)slice(x, axis<1>, 0, 4); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, {"step is 0"}, [&] { (void)slice(x, axis<1>, 0, 1, 0); }));
  EXPECT_TRUE(throws(ErrorCode::shape_mismatch, {"axis 0", "[2, 3]"}, [&] { (void)squeeze(x, axis<0>); }));
  EXPECT_TRUE(throws(ErrorCode::shape_mismatch, {"[2, 3]", "[2, 6]"}, [&] { (void)broadcast_to(x, {2, 6}); }));
}

}  // namespace
}  // namespace accy
