// A process reads each device's stored rates once, and keeps what it measures even if the cache is off.
#include "jit/rates.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "jit/store/folder.hpp"
#include "jit/store/measurements.hpp"

namespace accy::jit {
namespace {

constexpr double Rates::* times[] = {&Rates::launch_ns, &Rates::transfer_ns};
constexpr double Rates::* speeds[] = {&Rates::bytes_per_second, &Rates::operations_per_second,
                                      &Rates::narrow_operations_per_second, &Rates::upload_bytes_per_second,
                                      &Rates::download_bytes_per_second};

constinit std::mutex mutex;

/// The mutex is held.
Rates& known_rates(const RecordKey& key) {
  static auto& known = *new std::map<std::pair<std::string, RecordKey>, Rates>;
  const auto [entry, is_new] = known.try_emplace({cache_root().value_or(""), key});
  if (is_new) entry->second = find_rates(key).value_or(Rates{});
  return entry->second;
}

Rates best_of(Rates best, const Rates& other) {
  for (const auto time : times) {
    if (other.*time > 0 && (best.*time == 0 || other.*time < best.*time)) best.*time = other.*time;
  }
  for (const auto speed : speeds) best.*speed = std::max(best.*speed, other.*speed);
  return best;
}

}  // namespace

Rates nominal_rates(const DeviceProfile& profile) {
  const double units = profile.compute_units;
  const bool has_groups = profile.supports(Feature::workgroups);
  // A multiprocessor has 128 lanes at 1.5 GHz, and a core two vectors at 2.5 GHz. Each multiplies and adds at once.
  if (has_groups && !profile.emulated) {
    const double operations = 2 * 128 * 1.5e9 * units;
    const bool has_matrix_units =
        profile.supports(Feature::tensor_cores) || profile.supports(Feature::cooperative_matrix);
    return {3'000, 20e9 * units, operations, (has_matrix_units ? 8 : 1) * operations, 10'000, 10e9, 10e9};
  }
  const double operations = 4 * (has_groups ? 1 : profile.vector_bytes / 4.0) * 2.5e9 * units;
  return {has_groups ? 20'000.0 : 100.0, 10e9 * std::min(units, 10.0), operations, operations, 10'000, 5e9, 5e9};
}

Rates measured_rates(const DeviceProfile& profile) {
  const std::scoped_lock lock(mutex);
  return known_rates(measurement_key(profile));
}

Rates rates_of(const DeviceProfile& profile) {
  Rates rates = best_of(measured_rates(profile), {.bytes_per_second = profile.bytes_per_second});
  const Rates nominal = nominal_rates(profile);
  for (const auto time : times) rates.*time = rates.*time > 0 ? rates.*time : nominal.*time;
  for (const auto speed : speeds) rates.*speed = rates.*speed > 0 ? rates.*speed : nominal.*speed;
  return rates;
}

void note_rates(const DeviceProfile& profile, const Rates& seen) {
  const RecordKey key = measurement_key(profile);
  const std::scoped_lock lock(mutex);
  Rates& known = known_rates(key);
  if (best_of(known, seen) == known) return;
  // Another process may have stored better ones meanwhile.
  known = best_of(best_of(known, seen), find_rates(key).value_or(Rates{}));
  save_rates(key, known);
}

}  // namespace accy::jit
