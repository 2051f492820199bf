// Writes what happened when, under `ACCY_TRACE`, as a JSON trace that Perfetto opens.
#pragma once

#include <chrono>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "jit/backend.hpp"

namespace accy::jit::timeline {

using Clock = std::chrono::steady_clock;
using Details = std::initializer_list<std::pair<std::string_view, std::string_view>>;

/// Decided when first asked, and false in a forked child. While it is false, `span` and `instant` do nothing.
bool enabled();

/// On the calling thread.
void span(std::string_view category, std::string_view name, Clock::time_point start, Clock::time_point end,
          Details details);
void instant(std::string_view category, std::string_view name, Details details);

/// What a launch on a device is shown with.
struct Label {
  std::string name;
  std::string schedule;
  std::string revision;
};

/// Marks the start of a launch on a stream, which lasts as long as the process.
std::shared_ptr<Marker> begin_launch(Stream& stream, std::string_view device);
/// Marks its end. The time between the two is written once the device has got there, so nobody waits for it.
void end_launch(Stream& stream, std::shared_ptr<Marker> start, std::shared_ptr<const Label> label);

}  // namespace accy::jit::timeline
