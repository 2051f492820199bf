// Wall time, for the figures that the examples print.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>

#include <accy/accy.hpp>

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

/// The median time of some work on a device. The first turns, which may compile, do not move a median.
template <class Work>
double microseconds(const accy::Device& device, const Work& work) {
  std::array<double, 9> times{};
  for (double& time : times) {
    device.synchronize();
    const Stopwatch watch;
    work();
    device.synchronize();
    time = watch.seconds() * 1e6;
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}
