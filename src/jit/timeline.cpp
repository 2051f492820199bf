// The file is an array of trace events that is closed again after every write, so a crash leaves one that opens.
#include "jit/timeline.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <deque>
#include <map>
#include <mutex>
#include <system_error>

#include <nlohmann/json.hpp>

#include "jit/process/exit.hpp"
#include "jit/settings.hpp"
#include "jit/text.hpp"

namespace accy::jit::timeline {
namespace {

using detail::text;
using Json = nlohmann::ordered_json;

constexpr std::size_t buffer_bytes = 64 << 10;
/// For one stream. Past this, the thread that launches waits for the device.
constexpr std::size_t most_unread = 4096;
/// Above the id of any thread.
constexpr int first_stream_track = 1 << 23;

constinit std::atomic<bool> in_forked_child{false};

double microseconds(Clock::time_point time) {
  return std::chrono::duration<double, std::micro>(time.time_since_epoch()).count();
}

struct Unread {
  std::shared_ptr<Marker> start;
  std::shared_ptr<Marker> end;
  std::shared_ptr<const Label> label;
};

/// A stream's launches. Each is placed from the end of the one before, since a device's clock is exact only over short
/// distances.
struct Track {
  int id = 0;
  std::shared_ptr<Marker> last;
  double last_us = 0;
  std::deque<Unread> unread;
};

class Writer {
 public:
  Writer(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

  void add(std::string_view category, std::string_view name, Clock::time_point start,
           std::optional<Clock::time_point> end, Details details) {
    Json event{{"cat", category}, {"name", name}, {"ph", end ? "X" : "i"}, {"ts", microseconds(start)}};
    if (end) event["dur"] = std::chrono::duration<double, std::micro>(*end - start).count();
    for (const auto& [key, value] : details) event["args"][key] = value;
    const std::scoped_lock lock(mutex_);
    if (static thread_local bool is_named = false; !std::exchange(is_named, true)) {
      char thread[16] = {};
      pthread_getname_np(pthread_self(), thread, sizeof thread);
      name_track(gettid(), thread);
    }
    write(gettid(), std::move(event));
  }

  std::shared_ptr<Marker> begin(Stream& stream, std::string_view device) {
    const std::scoped_lock lock(mutex_);
    if (!tracks_.contains(&stream)) {
      const auto origin = stream.mark(true);
      origin->wait();
      const int number = static_cast<int>(tracks_.size());
      tracks_[&stream] = {first_stream_track + number, origin, microseconds(Clock::now()), {}};
      name_track(first_stream_track + number, text(device, ", queue ", number));
      // Registered after the driver's own handlers, so that it runs while markers can still be read.
      finish_at_exit();
    }
    return stream.mark(true);
  }

  void end(Stream& stream, std::shared_ptr<Marker> start, std::shared_ptr<const Label> label) {
    const std::scoped_lock lock(mutex_);
    Track& track = tracks_.at(&stream);
    try {
      track.unread.push_back({std::move(start), stream.mark(true), std::move(label)});
    } catch (const Error&) {
      return;  // The launch is made. A device that is lost says so at its next use.
    }
    // Asking may submit a batch of commands, so it is done only when another 64 spans are unread.
    if (track.unread.size() % 64 == 0) read(track, most_unread);
  }

  static void finish_at_exit();

 private:
  void finish() {
    const std::scoped_lock lock(mutex_);
    for (auto& [stream, track] : tracks_) read(track, 0);
    is_exiting_ = true;
    flush();
  }

  /// Writes the launches that are done, and waits for all but `most_left`.
  void read(Track& track, std::size_t most_left) {
    try {
      for (; !track.unread.empty(); track.unread.pop_front()) {
        const auto& [start, end, label] = track.unread.front();
        if (track.unread.size() <= most_left && !end->reached()) return;
        end->wait();
        // Two threads may share a stream, so a start need not come after the last end. An end always does.
        const double gap = end->nanoseconds_since(*track.last) / 1e3;
        const double length = std::min(end->nanoseconds_since(*start) / 1e3, gap);
        track.last = end;
        track.last_us += gap;
        write(track.id, {{"cat", "device"},
                         {"name", label->name},
                         {"ph", "X"},
                         {"ts", track.last_us - length},
                         {"dur", length},
                         {"args", {{"schedule", label->schedule}, {"revision", label->revision}}}});
      }
    } catch (const Error&) {
      track.unread.clear();
    }
  }

  void name_track(int track, std::string_view name) {
    write(track, {{"name", "thread_name"}, {"ph", "M"}, {"args", {{"name", name}}}});
  }

  void write(int track, Json event) {
    event["pid"] = getpid();
    event["tid"] = track;
    buffer_ += written_ == 0 && buffer_.empty() ? "[\n" : ",\n";
    buffer_ += event.dump(-1, ' ', false, Json::error_handler_t::replace);
    if (is_exiting_ || buffer_.size() >= buffer_bytes) flush();
  }

  void flush() {
    const std::string bytes = buffer_ + (written_ == 0 && buffer_.empty() ? "[]\n" : "\n]\n");
    const bool is_written = std::cmp_equal(pwrite(descriptor_, bytes.data(), bytes.size(), written_), bytes.size());
    if (is_written) written_ += static_cast<off_t>(buffer_.size());
    if (!is_written && !std::exchange(has_failed_, true))
      std::fputs(text("accy: ACCY_TRACE: cannot write to ", path_, ", so events are lost\n").c_str(), stderr);
    buffer_.clear();
  }

  std::mutex mutex_;
  std::string path_;
  int descriptor_;
  off_t written_ = 0;  ///< Without the closing bracket.
  std::string buffer_;
  bool is_exiting_ = false;
  bool has_failed_ = false;
  std::map<const Stream*, Track> tracks_;
};

Writer* open_writer() {
  const std::optional<bool> as_word = as_switch(Variable::trace);
  if (as_word == false) return nullptr;
  const std::string path = as_word ? "accy-trace.json" : setting(Variable::trace);
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    const std::string reason = std::generic_category().message(errno);
    std::fputs(text("accy: ACCY_TRACE: cannot write to ", path, ": ", reason, "\n").c_str(), stderr);
    return nullptr;
  }
  pthread_atfork(nullptr, nullptr, [] { in_forked_child = true; });
  Writer::finish_at_exit();
  return new Writer(path, descriptor);
}

/// Null while nothing is traced. Never destroyed: launches may still come at exit.
Writer* writer() {
  static Writer* const only = open_writer();
  return in_forked_child ? nullptr : only;
}

void Writer::finish_at_exit() {
  at_exit([] {
    if (Writer* only = writer()) only->finish();
  });
}

}  // namespace

bool enabled() { return writer() != nullptr; }

void span(std::string_view category, std::string_view name, Clock::time_point start, Clock::time_point end,
          Details details) {
  if (enabled()) writer()->add(category, name, start, end, details);
}

void instant(std::string_view category, std::string_view name, Details details) {
  if (enabled()) writer()->add(category, name, Clock::now(), std::nullopt, details);
}

std::shared_ptr<Marker> begin_launch(Stream& stream, std::string_view device) {
  return writer()->begin(stream, device);
}

void end_launch(Stream& stream, std::shared_ptr<Marker> start, std::shared_ptr<const Label> label) {
  writer()->end(stream, std::move(start), std::move(label));
}

}  // namespace accy::jit::timeline
