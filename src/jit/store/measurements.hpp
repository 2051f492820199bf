// What the judge has measured. Like tuning records, beside which they lie, these are users' data, and nothing throws.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "jit/cost.hpp"
#include "jit/store/record_key.hpp"

namespace accy::jit {

/// One source of code for one kernel, device and size class.
struct Measurement {
  std::uint64_t revision = 0;  ///< It says nothing of code with any other.
  double median_ns = 0;
  std::int64_t samples = 0;
  bool agrees = false;
  Cost cost{};  ///< Of the call that was timed.
};

/// By the name of the source.
using Measurements = std::map<std::string, Measurement>;

/// The device's name includes its count of compute units. Without a program it is the key of the device's rates.
RecordKey measurement_key(const DeviceProfile& profile, std::string program = {}, std::string size_class = {});

Measurements find_measurements(const RecordKey& key);
/// Leaves those of other sources as they are.
void save_measurements(const RecordKey& key, const std::string& kernel, const Measurements& measurements);

std::optional<Rates> find_rates(const RecordKey& key);
void save_rates(const RecordKey& key, const Rates& rates);

}  // namespace accy::jit
