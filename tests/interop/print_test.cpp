// Tensors as text.
#include <iomanip>
#include <limits>
#include <numeric>
#include <sstream>
#include <vector>

#include <accy/dsl/elementwise.hpp>
#include <accy/interop/print.hpp>
#include <accy/runtime/views.hpp>

#include "support/devices.hpp"

namespace accy::testing {
namespace {

class Print : public DeviceTest {
 protected:
  static Tensor<int, 1> counting(int count) {
    std::vector<int> host(count);
    std::iota(host.begin(), host.end(), 0);
    return tensor(dev(), host);
  }

  /// Without the first line.
  template <class T, int Rank>
  static std::string elements(const Tensor<T, Rank>& x) {
    const std::string whole = to_string(x);
    return whole.substr(whole.find('\n') + 1);
  }
};
ACCY_ON_EVERY_DEVICE(Print);

TEST_P(Print, AlignsRowsAndSeparatesMatrices) {
  EXPECT_EQ(to_string(transpose(reshape(counting(12), {2, 3, 2}))), "i32[2, 2, 3] on " + dev().name() + R"(
[[[ 0,  2,  4],
  [ 1,  3,  5]],

 [[ 6,  8, 10],
  [ 7,  9, 11]]])");
  EXPECT_EQ(elements(counting(0)), "[]");
  EXPECT_EQ(elements(full<std::int8_t>(dev(), {}, -65)), "-65");
  EXPECT_EQ(elements(tensor(dev(), {true, false})), "[ true, false]");
  EXPECT_TRUE(elements(counting(26)).ends_with("23, 24,\n 25]")) << elements(counting(26));
}

TEST_P(Print, ShowsTheEdgesOfALargeTensor) {
  EXPECT_EQ(elements(counting(1001)), "[   0,    1,    2, ...,  998,  999, 1000]");
  const auto huge = broadcast_to(reshape(flip(counting(7)), {7, 1}), {7, std::int64_t{1} << 40U});
  EXPECT_EQ(elements(huge), R"([[6, 6, 6, ..., 6, 6, 6],
 [5, 5, 5, ..., 5, 5, 5],
 [4, 4, 4, ..., 4, 4, 4],
 ...,
 [2, 2, 2, ..., 2, 2, 2],
 [1, 1, 1, ..., 1, 1, 1],
 [0, 0, 0, ..., 0, 0, 0]])");
}

TEST_P(Print, TakesAStreamsPrecision) {
  using Limits = std::numeric_limits<float>;
  const auto x = tensor(dev(), {1.F / 3, -Limits::quiet_NaN(), -Limits::infinity(), 1e20F});
  std::ostringstream out;
  out << x << '\n' << std::setprecision(2) << x;
  const std::string title = "f32[4] on " + dev().name() + "\n";
  EXPECT_EQ(out.str(), title + "[0.333333,      nan,     -inf,    1e+20]\n" + title + "[ 0.33,   nan,  -inf, 1e+20]");
}

}  // namespace
}  // namespace accy::testing
