// When a vendor's library runs a product, and when it never does.
#include <accy/interop/capture.hpp>

#include "products/support.hpp"
#include "runtime/device_state.hpp"
#include "support/cache.hpp"

namespace accy::testing {
namespace {

class Libraries : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    const jit::VendorLibrary* library = detail::state_of(dev()).driver().compiler().vendor_library();
    if (library == nullptr) GTEST_SKIP() << "no vendor's library is installed for this device";
    source = std::string("source: ") + library->name;
  }

  /// Rewrites the one tuning record as if the library had won.
  void prefer_library() const {
    const auto records = cache.files(".json");
    ASSERT_EQ(records.size(), 1);
    std::string record = contents_of(records[0]);
    overwrite(records[0], record.insert(record.find("\"threads\""), "\"vendor\": true, "));
  }

  ScratchCache cache;
  std::string source;
};
INSTANTIATE_TEST_SUITE_P(, Libraries, ::testing::Values("cpu", "cuda"),
                         [](const auto& backend) { return std::string(backend.param); });

constexpr auto plain = [](In<float, 2> a, In<float, 2> b) { return matmul(a, b); };

template <class Kernel, class... X>
bool says(const Kernel& kernel, std::string_view words, const X&... x) {
  return kernel.explain(x...).text.find(words) != std::string::npos;
}

TEST_P(Libraries, RunOnlyOnceMeasuredAndWhereOptionsAllow) {
  const Checked product(plain);
  const auto a = random_tensor(dev(), {70, 50});
  const auto b = random_tensor(dev(), {50, 90}, 2);
  EXPECT_TRUE(product.explains("source: generated", a, b));
  const auto without = product.kernel.with({.vendor_libraries = false});
  EXPECT_EQ(log_of([&] { without.tune(a, b); }).find("vendor"), std::string::npos);

  prefer_library();
  const auto later = product.kernel.with({.specialize = false});
  EXPECT_TRUE(says(later, source, a, b));
  EXPECT_TRUE(agree(array_of(later(a, b)), outcome(plain, {array_of(a), array_of(b)}), 1e-5));
  EXPECT_TRUE(says(product.kernel.with({.reproducible = true}), "source: generated", a, b));
  EXPECT_TRUE(says(product.kernel.with({.specialize = false, .vendor_libraries = false}), "source: generated", a, b));
}

TEST_P(Libraries, AreKeptOnlyIfTheyMeasureFaster) {
  const Checked product(plain);
  const auto a = random_tensor(dev(), {130, 140});
  const auto b = random_tensor(dev(), {140, 150}, 2);
  const std::string log = log_of([&] { product.kernel.tune(a, b); });
  ASSERT_TRUE(says_once(log, "vendor's library took"));
  const double percent = std::stod(log.substr(log.find("ns, ", log.find("vendor's library took")) + 4));
  if (percent >= 100) {
    EXPECT_FALSE(product.explains(source, a, b)) << log;
  }
  EXPECT_NE(product.explains(source, a, b), product.explains("source: generated", a, b));
  EXPECT_TRUE(product.matches(1e-5, a, b));
}

TEST_P(Libraries, AreRecordedAndReplayed) {
  constexpr int n = 96;
  const Checked product(plain);
  const auto a = full<float>(dev(), {n, n}, 1);
  product.kernel.with({.vendor_libraries = false}).tune(a, a);
  prefer_library();
  const auto later = product.kernel.with({.specialize = false});
  ASSERT_TRUE(says(later, source, a, a));

  Tensor<float, 2> c;
  const Recording step = capture(dev(), [&] { c = later(later(a, a), a); });
  for (const float value : {2.F, 3.F}) {
    a.assign(value);
    step.replay();
    EXPECT_EQ(c.to_vector(), std::vector<float>(c.size(), value * value * value * n * n));
  }
}

TEST_P(Libraries, AreNotOfferedAFusedProduct) {
  const Checked fused([](In<float, 2> a, In<float, 2> b) { return relu(matmul(a, b)); });
  const auto a = random_tensor(dev(), {40, 40});
  EXPECT_EQ(log_of([&] { fused.kernel.tune(a, a); }).find("vendor"), std::string::npos);
}

}  // namespace
}  // namespace accy::testing
