// Turns launches, copies and markers into commands.
#include "backends/vulkan/stream.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/vulkan/baked_buffer.hpp"
#include "backends/vulkan/commands.hpp"
#include "backends/vulkan/recorder.hpp"

namespace accy::backends::vulkan {
namespace {

/// The end of a batch. Making one does not submit the batch, so markers cost a stream nothing until they are awaited.
class Marker final : public jit::Marker {
 public:
  Marker(std::shared_ptr<Recorder> recorder, std::uint64_t batch, std::optional<Query> query)
      : recorder_(std::move(recorder)), batch_(batch), query_(query) {}
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;
  ~Marker() override {
    if (query_) recorder_->recycle(*query_);
  }

  void flush() { recorder_->flush(batch_); }
  [[nodiscard]] bool belongs_to(const Recorder& recorder) const { return recorder_.get() == &recorder; }

  bool reached() override { return recorder_->finished(batch_); }
  void wait() override { recorder_->wait(batch_); }

  double nanoseconds_since(jit::Marker& earlier) override {
    const Adapter& adapter = recorder_->device().adapter;
    const std::uint64_t mask = ~std::uint64_t{0} >> (64 - adapter.timestamp_bits);
    const std::uint64_t elapsed = (ticks() - static_cast<Marker&>(earlier).ticks()) & mask;
    return static_cast<double>(elapsed) * adapter.properties.limits.timestampPeriod;
  }

 private:
  [[nodiscard]] std::uint64_t ticks() const {
    const RequiredAccess access;
    const Device& device = recorder_->device();
    const Query query = query_.value();
    std::uint64_t value = 0;
    check(device.vkGetQueryPoolResults(device.handle, query.pool, query.index, 1, sizeof value, &value, sizeof value,
                                       VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "read a timestamp");
    return value;
  }

  std::shared_ptr<Recorder> recorder_;
  std::uint64_t batch_;
  std::optional<Query> query_;
};

class Stream final : public jit::Stream, public jit::CommandBaker {
 public:
  Stream(Device& device, Allocator& allocator)
      : jit::Stream(true), device_(device), allocator_(allocator), recorder_(std::make_shared<Recorder>(device)) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  /// Waits, since uploads may still read the staging buffer.
  ~Stream() override {
    try {
      synchronize();
    } catch (const Error&) {
      // The device is lost or out of reach, and reads nothing more.
      return;
    }
  }

  void launch(const jit::Code& code, std::int64_t groups, std::span<const std::uint64_t> words) override {
    constexpr jit::Touch everything{.end = ~jit::Address{0}, .writes = true};
    launch_touching(code, groups, words, {&everything, 1});
  }

  void launch_touching(const jit::Code& code, std::int64_t groups, std::span<const std::uint64_t> words,
                       std::span<const jit::Touch> touches) override {
    const auto& pipeline = static_cast<const Pipeline&>(code);
    const ArgumentLayout& layout = pipeline.arguments();
    const auto held = recorder_->lock();
    const jit::Address spilled =
        layout.spilled > 0 ? recorder_->spill(words.subspan(layout.pushed, layout.spilled)) : 0;
    VkCommandBuffer commands = recorder_->next_launch(touches);
    recorder_->bind(pipeline.handle());
    record_dispatch(device_, commands, pipeline, groups, words, spilled);
    recorder_->commit();
  }

  void upload(jit::Address to, std::span<const std::byte> from) override {
    const auto held = recorder_->lock();
    for (std::size_t done = 0; done < from.size(); done += half_bytes) {
      const std::size_t bytes = std::min(from.size() - done, half_bytes);
      const Place staged = stage(bytes);
      std::memcpy(staging_->mapping() + staged.offset, from.data() + done, bytes);
      record_copy(allocator_.locate(to + done), staged, bytes);
      last_use_[half_] = recorder_->latest();
      recorder_->commit();
    }
  }

  void download(std::span<std::byte> to, jit::Address from) override {
    constexpr VkMemoryBarrier to_host{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                      .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                      .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    const auto held = recorder_->lock();
    for (std::size_t done = 0; done < to.size(); done += half_bytes) {
      const std::size_t bytes = std::min(to.size() - done, half_bytes);
      const Place staged = stage(bytes);
      device_.vkCmdPipelineBarrier(record_copy(staged, allocator_.locate(from + done), bytes),
                                   VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &to_host, 0,
                                   nullptr, 0, nullptr);
      recorder_->wait_locked(recorder_->latest());
      std::memcpy(to.data() + done, staging_->mapping() + staged.offset, bytes);
    }
  }

  void copy(jit::Address to, jit::Address from, std::size_t bytes) override {
    const auto held = recorder_->lock();
    if (bytes == 0) return;
    record_copy(allocator_.locate(to), allocator_.locate(from), bytes);
    recorder_->commit();
  }

  std::shared_ptr<jit::Marker> mark(bool timed) override {
    const auto held = recorder_->lock();
    std::optional<Query> query;
    if (timed) {
      query = recorder_->stamp();
      recorder_->commit();
    }
    return std::make_shared<Marker>(recorder_, recorder_->latest(), query);
  }

  /// Once the marker's batch is on the queue, the barrier before the next command orders all later ones after it.
  void wait(jit::Marker& marker) override {
    auto& awaited = static_cast<Marker&>(marker);
    if (awaited.belongs_to(*recorder_)) return;
    awaited.flush();
    const auto held = recorder_->lock();
    recorder_->require_barrier();
  }

  void synchronize() override {
    const auto latest = [&] {
      const auto held = recorder_->lock();
      return recorder_->latest();
    };
    recorder_->wait(latest());
  }

  std::unique_ptr<jit::BakedCommands> bake(std::span<const jit::Command> commands) override {
    return std::make_unique<Baked>(BakedBuffer(device_, allocator_, commands));
  }

 private:
  struct Baked final : jit::BakedCommands {
    explicit Baked(BakedBuffer buffer) : buffer(std::move(buffer)) {}

    void run(jit::Stream& stream) override {
      Recorder& recorder = *static_cast<Stream&>(stream).recorder_;
      const auto held = recorder.lock();
      recorder.execute(buffer.handle());
      recorder.commit();
    }

    BakedBuffer buffer;
  };

  /// The host fills one half of the staging buffer while the device reads the other.
  static constexpr std::size_t half_bytes = 2 << 20;

  Place stage(std::size_t bytes) {
    if (!staging_) staging_.emplace(device_, 2 * half_bytes, Buffer::Side::host);
    if (used_bytes_ + bytes > half_bytes) {
      recorder_->wait_locked(last_use_[1 - half_]);
      half_ = 1 - half_;
      used_bytes_ = 0;
    }
    const std::size_t offset = std::exchange(used_bytes_, used_bytes_ + (bytes + 255) / 256 * 256);
    return {staging_->handle(), half_ * half_bytes + offset};
  }

  VkCommandBuffer record_copy(Place to, Place from, std::size_t bytes) {
    VkCommandBuffer commands = recorder_->next_command();
    vulkan::record_copy(device_, commands, to, from, bytes);
    return commands;
  }

  Device& device_;
  Allocator& allocator_;
  /// Its lock also guards the members below.
  std::shared_ptr<Recorder> recorder_;
  std::optional<Buffer> staging_;
  std::size_t half_ = 0;
  std::size_t used_bytes_ = 0;
  std::uint64_t last_use_[2] = {};
};

}  // namespace

std::unique_ptr<jit::Stream> create_stream(Device& device, Allocator& allocator) {
  return std::make_unique<Stream>(device, allocator);
}

}  // namespace accy::backends::vulkan
