// Modules, events, graphs and streams, each owning one handle of the driver.
#include "backends/cuda/stream.hpp"

#include <atomic>
#include <mutex>
#include <shared_mutex>

#include "backends/cuda/cublas.hpp"
#include "backends/cuda/emit.hpp"
#include "backends/gpu/fork.hpp"
#include "jit/commands.hpp"
#include "jit/kir/matrices.hpp"
#include "jit/text.hpp"

namespace accy::backends::cuda {
namespace {

/// Freeing cannot throw, and has nothing to report: it fails only in a process that is exiting, where the handle is
/// gone already, or on a lost device, which every other call reports.
template <class Handle>
void dispose(const Context& context, Status (*destroy)(Handle), Handle handle) {
  if (in_forked_child() || context.api.context_push(context.handle) != Status::success) return;
  destroy(handle);
  CUctx_st* popped = nullptr;
  context.api.context_pop(&popped);
}

template <class Object>
struct Disposer {
  Context context;
  Status (*destroy)(Object*);

  void operator()(Object* handle) const { dispose(context, destroy, handle); }
};

template <class Object>
using Owned = std::unique_ptr<Object, Disposer<Object>>;

struct Code final : jit::Code {
  Code(const Context& context, const jit::Binary& binary)
      : module(nullptr, {context, context.api.module_unload}),
        threads(binary.threads),
        shared_bytes(dynamic_shared_bytes(binary)),
        maps(binary.tile_maps) {
    const Api& api = context.api;
    const ContextScope scope(context);
    CUmod_st* loaded = nullptr;
    api.check(api.module_load(&loaded, binary.artifact.code.c_str()), "load a kernel");
    module.reset(loaded);
    api.check(api.module_function(&function, loaded, binary.entry.c_str()), "find a kernel in its module");
    int architecture = 0;
    api.check(api.function_get(&architecture, FunctionAttribute::virtual_architecture, function), "inspect a kernel");
    starts_early = architecture >= first_early_architecture;
    if (shared_bytes > 0) {
      api.check(api.function_set(function, FunctionAttribute::dynamic_shared_bytes, static_cast<int>(shared_bytes)),
                "reserve shared memory");
    }
  }

  Owned<CUmod_st> module;
  CUfunc_st* function = nullptr;
  unsigned threads;
  unsigned shared_bytes;
  bool starts_early = false;
  std::vector<kir::TileMap> maps;
};

void encode(const Api& api, TensorMap& encoded, const kir::TileMap& map, std::span<const std::uint64_t> words) {
  const auto read = [&](kir::MapNumber number) {
    return number.fixed ? static_cast<std::uint64_t>(number.value) : words[number.value];
  };
  const unsigned element = detail::size_of(map.element);
  const std::uint64_t extents[] = {read(map.length), read(map.lines), kir::TileMap::reach / 16};
  const std::uint64_t strides[] = {read(map.pitch) * element, 16};
  const unsigned box[] = {kir::tile_line_bytes / element, static_cast<unsigned>(map.tile_lines), 1};
  const unsigned steps[] = {1, 1, 1};
  api.check(api.encode_map(&encoded, element == 2 ? MapElement::bits16 : MapElement::tf32, 3, words[map.word], extents,
                           strides, box, steps, MapInterleave::none, MapSwizzle::bytes128, MapPromotion::bytes128,
                           MapFill::zeros),
            "describe a matrix");
}

class Marker final : public jit::Marker {
 public:
  Marker(const Context& context, CUstream_st* stream, bool timed)
      : context_(context), api_(context.api), event_(nullptr, {context, api_.event_destroy}) {
    const ContextScope scope(context_);
    CUevent_st* created = nullptr;
    api_.check(api_.event_create(&created, timed ? EventFlags::timed : EventFlags::untimed), "create an event");
    event_.reset(created);
    api_.check(api_.event_record(created, stream), "record an event");
  }

  [[nodiscard]] CUevent_st* event() const { return event_.get(); }

  bool reached() override {
    const ContextScope scope(context_);
    const Status status = api_.event_query(event());
    if (status == Status::not_ready) return false;
    api_.check(status, "query an event");
    return true;
  }

  void wait() override {
    const ContextScope scope(context_);
    api_.check(api_.event_synchronize(event()), "wait for an event");
  }

  double nanoseconds_since(jit::Marker& earlier) override {
    const ContextScope scope(context_);
    float milliseconds = 0;
    api_.check(api_.event_milliseconds(&milliseconds, static_cast<Marker&>(earlier).event(), event()), "time events");
    return 1e6 * milliseconds;
  }

 private:
  Context context_;
  const Api& api_;
  Owned<CUevent_st> event_;
};

Owned<CUstream_st> new_handle(const Context& context) {
  const ContextScope scope(context);
  CUstream_st* handle = nullptr;
  context.api.check(context.api.stream_create(&handle, StreamFlags::non_blocking), "create a stream");
  return {handle, {context, context.api.stream_destroy}};
}

class Stream final : public jit::Stream, public jit::CommandBaker {
 public:
  explicit Stream(const Context& context)
      : context_(context), api_(context.api), own_(new_handle(context)), handle_(own_.get()) {}

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] CUstream_st* handle() const { return handle_; }

  void divert(std::optional<CUstream_st*> handle) {
    const ContextScope scope(context_);
    CUstream_st* const next = handle.value_or(own_.get());
    CUctx_st* owner = nullptr;
    api_.check(api_.stream_context(next, &owner), "find a stream's context");
    if (owner != context_.handle) {
      detail::fail(ErrorCode::device_mismatch, "cuda: the stream is not one of this device's primary context");
    }
    const std::unique_lock lock(diversion_);
    const Marker so_far(context_, handle_.exchange(next), false);
    api_.check(api_.stream_wait(next, so_far.event(), 0), "order a stream after an event");
  }

  void launch(const jit::Code& code, std::int64_t groups, std::span<const std::uint64_t> words) override {
    launch(code, groups, words, true);
  }

  void launch(const jit::Code& code, std::int64_t groups, std::span<const std::uint64_t> words, bool may_start_early) {
    const ContextScope scope(context_);
    if (code.calls_library) return run_cublas(code, handle_, words);
    const auto& kernel = static_cast<const Code&>(code);
    TensorMap maps[kir::Pipeline::most_maps];
    const void* parameters[1 + kir::Pipeline::most_maps] = {words.data()};
    for (std::size_t k = 0; k < kernel.maps.size(); ++k) {
      encode(api_, maps[k], kernel.maps[k], words);
      parameters[1 + k] = &maps[k];
    }
    static constexpr EarlyStart early;
    const LaunchShape shape{
        {static_cast<unsigned>(groups), 1, 1},           {kernel.threads, 1, 1}, kernel.shared_bytes, handle_, &early,
        kernel.starts_early && may_start_early ? 1U : 0U};
    api_.check(api_.launch(&shape, kernel.function, words.empty() ? nullptr : parameters, nullptr), "launch a kernel");
  }

  void upload(jit::Address to, std::span<const std::byte> from) override {
    if (from.empty()) return;
    const ContextScope scope(context_);
    api_.check(api_.upload(to, from.data(), from.size(), Steady(*this).handle), "copy to the device");
    // The driver has staged ordinary memory by now, but reads memory that is registered with it in place.
    // This query gives ordinary memory the type 0. Its sibling for one attribute fails, which sanitizers report.
    constexpr PointerAttribute wanted = PointerAttribute::memory_type;
    unsigned type = 0;
    void* const answer = &type;
    const auto source = reinterpret_cast<DevicePointer>(from.data());
    api_.check(api_.pointer_attributes(1, &wanted, &answer, source), "tell the kind of host memory");
    if (type != 0) synchronize();
  }

  void download(std::span<std::byte> to, jit::Address from) override {
    const ContextScope scope(context_);
    if (!to.empty())
      api_.check(api_.download(to.data(), from, to.size(), Steady(*this).handle), "copy from the device");
    synchronize();
  }

  void copy(jit::Address to, jit::Address from, std::size_t bytes) override {
    const ContextScope scope(context_);
    if (bytes > 0) api_.check(api_.copy(to, from, bytes, Steady(*this).handle), "copy on the device");
  }

  std::shared_ptr<jit::Marker> mark(bool timed) override {
    return std::make_shared<Marker>(context_, Steady(*this).handle, timed);
  }

  void wait(jit::Marker& marker) override {
    const ContextScope scope(context_);
    api_.check(api_.stream_wait(Steady(*this).handle, static_cast<Marker&>(marker).event(), 0),
               "order a stream after an event");
  }

  void synchronize() override {
    const ContextScope scope(context_);
    api_.check(api_.stream_synchronize(Steady(*this).handle), "finish a stream's work");
  }

  /// The commands go through a stream of their own, so that no other thread's work or events get into the graph.
  std::unique_ptr<jit::BakedCommands> bake(std::span<const jit::Command> commands) override {
    const ContextScope scope(context_);
    Stream scribe(context_);
    api_.check(api_.capture_begin(scribe.handle(), CaptureMode::relaxed), "begin a graph");
    Owned<CUgraph_st> graph(nullptr, {context_, api_.graph_destroy});
    const auto end = [&] {
      CUgraph_st* made = nullptr;
      const Status status = api_.capture_end(scribe.handle(), &made);
      graph.reset(made);
      return status;
    };
    try {
      scribe.issue(commands);
    } catch (...) {
      end();
      throw;
    }
    api_.check(end(), "end a graph");
    CUgraphExec_st* instance = nullptr;
    api_.check(api_.graph_instantiate(&instance, graph.get(), 0), "instantiate a graph");
    return std::make_unique<Graph>(Owned<CUgraphExec_st>(instance, {context_, api_.instance_destroy}));
  }

 private:
  /// Holds off `divert`. The runtime marks and awaits queues that nobody holds, just as a caller may destroy its
  /// stream.
  struct Steady {
    explicit Steady(Stream& stream) : lock(stream.diversion_), handle(stream.handle_) {}

    std::shared_lock<std::shared_mutex> lock;
    CUstream_st* handle;
  };

  struct Graph final : jit::BakedCommands {
    explicit Graph(Owned<CUgraphExec_st> instance) : instance(std::move(instance)) {}

    void run(jit::Stream& stream) override {
      const auto& own = static_cast<const Stream&>(stream);
      const ContextScope scope(own.context_);
      own.api_.check(own.api_.instance_launch(instance.get(), own.handle_), "launch a graph");
    }

    Owned<CUgraphExec_st> instance;
  };

  /// In a graph, an early start is an edge between two kernels, which drivers know from CUDA 12.3 on.
  void issue(std::span<const jit::Command> commands) {
    int version = 0;
    api_.check(api_.driver_version(&version), "read the driver's version");
    bool follows_kernel = false;
    for (const jit::Command& command : commands) {
      const auto* kernel = std::get_if<jit::LaunchCommand>(&command);
      if (kernel != nullptr) {
        launch(*kernel->code, kernel->groups, kernel->words, follows_kernel && version >= 12030);
      } else {
        const auto& [to, from, bytes] = std::get<jit::CopyCommand>(command);
        copy(to, from, bytes);
      }
      follows_kernel = kernel != nullptr && !kernel->code->calls_library;
    }
  }

  Context context_;
  const Api& api_;
  Owned<CUstream_st> own_;
  std::atomic<CUstream_st*> handle_;
  std::shared_mutex diversion_;
};

}  // namespace

std::unique_ptr<jit::Code> load_code(const Context& context, const jit::Binary& binary) {
  if (binary.artifact.format != ArtifactFormat::ptx && binary.artifact.format != ArtifactFormat::cubin) {
    detail::fail(ErrorCode::invalid_artifact, "cuda: only PTX and cubins can be loaded");
  }
  return std::make_unique<Code>(context, binary);
}

std::unique_ptr<jit::Stream> create_stream(const Context& context) { return std::make_unique<Stream>(context); }

void divert(jit::Stream& stream, std::optional<CUstream_st*> handle) { static_cast<Stream&>(stream).divert(handle); }

CUstream_st* handle_of(jit::Stream& stream) { return static_cast<Stream&>(stream).handle(); }

const Context& context_of(jit::Stream& stream) { return static_cast<Stream&>(stream).context(); }

std::shared_ptr<std::byte> allocate_pinned(const Context& context, std::size_t bytes) {
  const ContextScope scope(context);
  std::byte* data = nullptr;
  context.api.check(context.api.allocate_host(&data, bytes > 0 ? bytes : 1, HostFlags::portable_and_mapped),
                    "allocate pinned memory");
  return {data, Disposer<std::byte>{context, context.api.release_host}};
}

jit::Address mapped_address(const Context& context, jit::Address host) {
  const ContextScope scope(context);
  constexpr PointerAttribute wanted[] = {PointerAttribute::memory_type, PointerAttribute::device_pointer};
  unsigned type = 0;
  DevicePointer address = 0;
  void* const answers[] = {&type, &address};
  context.api.check(context.api.pointer_attributes(2, wanted, answers, host), "tell the kind of host memory");
  return type != 0 ? address : 0;
}

void free_memory(const Context& context, jit::Address address) {
  dispose(context, context.api.release, DevicePointer{address});
}

}  // namespace accy::backends::cuda
