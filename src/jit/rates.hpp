// How fast a device is: guessed from its profile, or as the judge has measured it.
#pragma once

#include <accy/runtime/profile.hpp>

namespace accy::jit {

/// In a stored record, 0 stands for one that has not been measured.
struct Rates {
  double launch_ns = 0;
  double bytes_per_second = 0;              ///< Of memory beyond the caches.
  double operations_per_second = 0;         ///< In additions.
  double narrow_operations_per_second = 0;  ///< In products of 16-bit floats or in TF32.
  double transfer_ns = 0;                   ///< What a copy to or from the host takes beside its bytes.
  double upload_bytes_per_second = 0;
  double download_bytes_per_second = 0;

  friend bool operator==(const Rates&, const Rates&) = default;
};

/// From the device's kind and size alone, and so the same in every run.
Rates nominal_rates(const DeviceProfile& profile);

/// The best that the judge has seen of this device, here or in an earlier run.
Rates measured_rates(const DeviceProfile& profile);

/// What has been measured, by the judge or the probe, and else the nominal.
Rates rates_of(const DeviceProfile& profile);

/// Keeps and stores whichever of `seen` are better than those measured before.
void note_rates(const DeviceProfile& profile, const Rates& seen);

}  // namespace accy::jit
