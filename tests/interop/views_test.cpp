// Spans, views like `std::mdspan`, and Eigen's objects share memory with tensors.
#include <array>
#include <span>
#include <vector>

#include <accy/dsl/arguments.hpp>
#include <accy/interop/eigen.hpp>
#include <accy/interop/span.hpp>
#include <accy/runtime/views.hpp>

#include "support/devices.hpp"

namespace accy::testing {
namespace {

using Ints = std::vector<int>;

/// As much of a `std::mdspan` of rank 2 as accy uses: with any strides, or row-major with 3 columns.
template <bool Strided>
struct Matrix {
  using data_handle_type = int*;
  using reference = int&;
  using index_type = short;
  using extents_type = std::array<short, 2>;
  struct mapping_type {
    explicit mapping_type(extents_type shape) : extents(shape), steps{shape[1], 1} {}
    mapping_type(extents_type shape, extents_type given)
      requires Strided
        : extents(shape), steps(given) {}
    [[nodiscard]] extents_type strides() const
      requires Strided
    {
      return steps;
    }

    extents_type extents;
    extents_type steps;
  };

  Matrix(int* first, mapping_type layout) : data(first), mapping(layout) {}

  static constexpr std::size_t rank() { return 2; }
  static constexpr bool is_always_strided() { return true; }
  static constexpr std::size_t static_extent(std::size_t k) { return !Strided && k == 1 ? 3 : std::dynamic_extent; }
  [[nodiscard]] int* data_handle() const { return data; }
  [[nodiscard]] short extent(std::size_t k) const { return mapping.extents[k]; }
  [[nodiscard]] short stride(std::size_t k) const { return mapping.steps[k]; }

  int* data;
  mapping_type mapping;
};

template <class X>
concept Borrowable = requires(Device cpu) { borrow(cpu, std::declval<X>()); };
static_assert(Borrowable<Ints&> && Borrowable<std::span<int>> && !Borrowable<Ints> && !Borrowable<std::vector<bool>&>);

// As a kernel's argument, only a contiguous vector of Eigen's may go without `borrow`.
static_assert(detail::HostRange<Ints> && detail::HostRange<int[2]> && detail::HostRange<const Eigen::VectorXi> &&
              detail::HostRange<Eigen::MatrixXi::ColXpr>);
static_assert(!detail::HostRange<Eigen::MatrixXi::RowXpr> && !detail::HostRange<Eigen::MatrixXi::BlockXpr> &&
              !detail::HostRange<const Eigen::Map<Eigen::VectorXi, 0, Eigen::InnerStride<>>>);

template <class Action>
auto misfits(Action action) {
  return throws(ErrorCode::invalid_argument, {"with strides", "does not fit"}, action);
}

TEST(Spans, GoBothWays) {
  Ints host{1, 2, 3, 4};
  const Tensor<int, 1> x = borrow(device("cpu"), host);
  const Tensor<const int, 1> tail = borrow(device("cpu"), std::span<const int>(host).last(2));
  as_span(reshape(x, {2, 2}))[3] = 9;
  EXPECT_EQ(host[3], 9);
  EXPECT_EQ(tail.to_vector(), (Ints{3, 9}));
  EXPECT_TRUE(misfits([&] { return as_span(flip(x)); }));
}

TEST(Mdspans, GoBothWaysWhereTheLayoutFits) {
  const auto x = tensor(device("cpu"), Ints{1, 2, 3, 4, 5, 6, 7, 8, 9}, {3, 3});
  const auto strided = as_mdspan<Matrix<true>>(slice(transpose(x), axis<0>, 1, 3));
  EXPECT_EQ(strided.data, x.data() + 1);
  EXPECT_EQ(borrow(x.device(), strided).to_vector(), (Ints{2, 5, 8, 3, 6, 9}));
  EXPECT_EQ(as_mdspan<Matrix<false>>(x).extent(0), 3);
  EXPECT_TRUE(misfits([&] { return as_mdspan<Matrix<false>>(transpose(x)); }));
  EXPECT_TRUE(misfits([&] { return as_mdspan<Matrix<false>>(reshape(x, {1, 9})); }));
  EXPECT_TRUE(misfits([&] { return as_mdspan<Matrix<true>>(flip(x)); }));
  EXPECT_TRUE(misfits([&] { return as_mdspan<Matrix<true>>(empty<int>(x.device(), {200, 200})); }));
}

TEST(EigenObjects, AreBorrowedInTheirOwnLayout) {
  const Device cpu = device("cpu");
  Eigen::MatrixXi m(2, 3);
  m << 1, 2, 3, 4, 5, 6;
  EXPECT_EQ(borrow(cpu, m).data(), m.data());
  EXPECT_EQ(borrow(cpu, m).to_vector(), (Ints{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(borrow(cpu, m.transpose()).to_vector(), (Ints{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(borrow(cpu, m.rightCols(2).array()).to_vector(), (Ints{2, 3, 5, 6}));
  const Tensor<int, 1> row = borrow(cpu, m.row(1));
  row.copy_from(Ints{7, 8, 9});
  EXPECT_EQ(m(1, 2), 9);
  const Eigen::Map<const Eigen::VectorXi, 0, Eigen::InnerStride<2>> every_other(m.data(), 3);
  const Tensor<const int, 1> top = borrow(cpu, every_other);
  EXPECT_EQ(top.to_vector(), (Ints{1, 2, 3}));
}

TEST(EigenObjects, MapTensors) {
  const auto x = tensor(device("cpu"), Ints{1, 2, 3, 4, 5, 6}, {2, 3});
  as_eigen(slice(x, axis<1>, 1, 3))(1, 0) = 50;
  EXPECT_EQ(x.to_vector(), (Ints{1, 2, 3, 4, 50, 6}));
  EXPECT_EQ(as_eigen<Eigen::ColMajor>(transpose(x))(2, 0), 3);
  EXPECT_TRUE(misfits([&] { return as_eigen(transpose(x)); }));
  EXPECT_TRUE(misfits([&] { return as_eigen(flip(x, axis<0>)); }));
  EXPECT_TRUE(misfits([&] { return as_eigen(flip(reshape(x, {6}))); }));

  const Tensor<const f16, 1> halves = tensor(x.device(), std::vector<f16>{1.5, -2});
  EXPECT_EQ(static_cast<float>(as_eigen(halves)(1)), -2);
  EXPECT_EQ(borrow(x.device(), as_eigen(halves)).data(), halves.data());
}

class Views : public DeviceTest {};
INSTANTIATE_TEST_SUITE_P(, Views, ::testing::Values("cuda", "vulkan"));

TEST_P(Views, KeepTheHostOutOfAGpusMemory) {
  Ints host(2);
  Eigen::Vector2i vector(0, 0);
  const auto x = tensor(dev(), {1, 2});
  const auto refuses = [](auto action) { return throws(ErrorCode::device_mismatch, {dev().name()}, action); };
  EXPECT_TRUE(refuses([&] { return as_span(x); }));
  EXPECT_TRUE(refuses([&] { return as_eigen(x); }));
  EXPECT_TRUE(refuses([&] { return borrow(dev(), host); }));
  EXPECT_TRUE(refuses([&] { return borrow(dev(), vector); }));
  EXPECT_EQ(borrow(dev(), std::span(x.data(), 2)).to_vector(), (Ints{1, 2}));
}

}  // namespace
}  // namespace accy::testing
