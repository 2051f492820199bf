// The judge's stored measurements and rates. The two fixtures are version 1, which every release must go on reading.
#include "jit/store/measurements.hpp"

#include <regex>

#include "support/cache.hpp"

namespace accy::testing {
namespace {

namespace fs = std::filesystem;

class StoredMeasurements : public ::testing::Test {
 protected:
  static std::string fixture(const char* name) { return contents_of(fs::path(ACCY_RECORD_V1).replace_filename(name)); }

  void plant(const char* name, const std::string& contents) const {
    fs::create_directories(cache_.root() / "tuning");
    overwrite(cache_.root() / "tuning" / name, contents);
  }

  static constexpr const char* measurement_file =
      "nvidia-h100-80gb-hbm3-132-x-sm-90-12d8805c9b74e42581fe4130c5b27b5a.measured.json";
  static constexpr const char* rates_file =
      "nvidia-h100-80gb-hbm3-132-x-sm-90-42d82104d4160fe4d3a44148b0346321.rates.json";

  ScratchCache cache_;
  DeviceProfile profile_{.identity = "NVIDIA H100 80GB HBM3",
                         .driver = "CUDA 13.0",
                         .architecture = "sm_90",
                         .compute_units = 132,
                         .bytes_per_second = 2e12};
  jit::RecordKey key_ =
      jit::measurement_key(profile_, "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff", "4096x4096");
};

TEST_F(StoredMeasurements, ReadsAndWritesVersionOne) {
  plant(measurement_file, fixture("measurement_v1.json"));
  const jit::Measurements found = find_measurements(key_);
  const jit::Measurement& generated = found.at("generated");
  EXPECT_EQ(generated.revision, 0x0f1e2d3c4b5a6978U);
  EXPECT_EQ(generated.median_ns, 48612.5);
  EXPECT_TRUE(generated.agrees);
  EXPECT_EQ(generated.cost.bytes, 134217728);

  fs::remove_all(cache_.root());
  save_measurements(key_, "row_softmax", found);
  const std::string written = contents_of(cache_.root() / "tuning" / measurement_file);
  EXPECT_EQ(std::regex_replace(written, std::regex(R"(\d{4}-\d\d-\d\d)"), "2026-12-25"),
            fixture("measurement_v1.json"));
}

TEST_F(StoredMeasurements, OneSourceLeavesAnothersAlone) {
  plant(measurement_file, fixture("measurement_v1.json"));
  save_measurements(key_, "row_softmax", {{"library", {.revision = 7, .median_ns = 5}}});
  EXPECT_EQ(find_measurements(key_).at("generated").median_ns, 48612.5);
  EXPECT_EQ(find_measurements(key_).at("library").revision, 7);
}

TEST_F(StoredMeasurements, IgnoresADamagedOne) {
  for (const char* member : {"revision", "median_ns", "agrees", "sources"}) {
    plant(measurement_file, std::regex_replace(fixture("measurement_v1.json"), std::regex(member), "other"));
    EXPECT_TRUE(says_only(log_of([&] { EXPECT_TRUE(find_measurements(key_).empty()); }), member));
  }
}

TEST_F(StoredMeasurements, RatesFeedTheCostModelOfTheirOwnDeviceAndDriver) {
  plant(rates_file, fixture("rates_v1.json"));
  const jit::Rates rates = jit::rates_of(profile_);
  EXPECT_DOUBLE_EQ(estimate({.launches = 2, .bytes = 29e6, .operations = 4e6}, rates).nanoseconds, 4200 + 10'000);
  EXPECT_DOUBLE_EQ(estimate({.launches = 1, .bytes = 29e6, .operations = 4e9}, rates).nanoseconds, 2100 + 100'000);
  EXPECT_EQ(rates.download_bytes_per_second, 11e9);

  jit::note_rates(profile_, {.launch_ns = 3000, .bytes_per_second = 3e12});
  EXPECT_EQ(find_rates(jit::measurement_key(profile_))->bytes_per_second, 3e12);
  EXPECT_EQ(find_rates(jit::measurement_key(profile_))->launch_ns, 2100);

  profile_.driver = "CUDA 13.1";
  EXPECT_EQ(jit::rates_of(profile_).bytes_per_second, 2e12);
}

}  // namespace
}  // namespace accy::testing
