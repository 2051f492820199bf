// What only the CPU back end has to get right: host state, host memory, instruction sets and object files.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <numeric>
#include <thread>

#include "backends/cpu/backend.hpp"
#include "backends/cpu/compiler.hpp"
#include "backends/errors.hpp"
#include "backends/support.hpp"
#include "jit/skeletons/cpu_tiles.hpp"

namespace accy::test {
namespace {

using kir::Builder;
using kir::Kernel;
using kir::Op;
using kir::Value;

std::unique_ptr<jit::Driver> open_with(const char* variable, const char* value) {
  struct Restore {
    const char* variable;
    std::string before;
    ~Restore() { setenv(variable, before.c_str(), 1); }
  };
  const char* const before = std::getenv(variable);
  const Restore restore{variable, before != nullptr ? before : ""};
  setenv(variable, value, 1);
  return backends::cpu_backend().open(0);
}

jit::Driver& host() {
  static jit::Driver* const driver = open_with("ACCY_THREADS", "4").release();
  return *driver;
}

template <class T>
std::uint64_t word(T* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

void run(jit::Driver& driver, const Kernel& kernel, std::int64_t groups, const std::vector<std::uint64_t>& words) {
  driver.new_stream()->launch(*driver.load(compile(driver.compiler(), kernel, {}).binary), groups, words);
}

/// `data[group] = body(data[group])`, for runs of `lanes` elements.
Kernel in_place(DType type, int lanes, const std::function<Value(Builder&, Value)>& body, kir::AccessHints hints = {}) {
  Kernel kernel{.name = "in_place"};
  Builder builder(kernel);
  const kir::MemoryId data = builder.declare({.element = type});
  const Value index = builder.group_id() * lanes;
  builder.store(data, index, body(builder, builder.load(data, index, lanes)), {}, hints);
  return kernel;
}

Kernel doubling() {
  return in_place(DType::i32, 1, [](Builder&, Value x) { return x * 2; });
}

bool doubles_in_parallel() {
  std::vector<std::int32_t> data(1000, 21);
  run(host(), doubling(), std::ssize(data), {word(data.data())});
  return data == std::vector<std::int32_t>(1000, 42);
}

TEST(Cpu, ObeysAndChecksItsSettings) {
  EXPECT_EQ(open_with("ACCY_THREADS", "3")->compiler().profile().compute_units, 3);
  for (const char* const wrong : {"0", "-1", "2x", "many"}) {
    EXPECT_TRUE(
        fails_with(ErrorCode::invalid_argument, "must be from 1 to", [&] { open_with("ACCY_THREADS", wrong); }));
  }
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, "must be avx2, sse2", [] { open_with("ACCY_CPU_ISA", "mmx"); }));
  EXPECT_TRUE(fails_with(ErrorCode::device_unavailable, "no cpu 1", [] { (void)backends::cpu_backend().open(1); }));
}

/// A page between two that end the process when they are touched.
class FencedPage {
 public:
  FencedPage() { EXPECT_EQ(mprotect(bytes().data(), size_, PROT_READ | PROT_WRITE), 0); }
  FencedPage(const FencedPage&) = delete;
  FencedPage& operator=(const FencedPage&) = delete;
  ~FencedPage() { munmap(all_, 3 * size_); }

  [[nodiscard]] std::span<std::uint8_t> bytes() const { return {all_ + size_, size_}; }

 private:
  std::size_t size_ = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  std::uint8_t* all_ =
      static_cast<std::uint8_t*>(mmap(nullptr, 3 * size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

void for_each_width(const std::function<void(jit::Driver&, DType, int bytes)>& check) {
  for (const char* const limit : {"", "avx2", "sse2"}) {
    const auto driver = open_with("ACCY_CPU_ISA", limit);
    for (const DType type : {DType::u8, DType::u16, DType::u32, DType::u64}) {
      SCOPED_TRACE(detail::text(limit, ' ', detail::name_of(type)));
      check(*driver, type, detail::size_of(type));
    }
  }
}

TEST(Cpu, MaskedLanesTouchNoMemory) {
  constexpr int lanes = 16;
  const FencedPage fenced;
  const std::span page = fenced.bytes();
  for_each_width([&](jit::Driver& driver, DType type, int bytes) {
    Kernel kernel{.name = "tail"};
    Builder builder(kernel);
    const kir::MemoryId data = builder.declare({.element = type});
    const Value mask = builder.iota({DType::i32, lanes}) < builder.argument(DType::i32, 1);
    const Value loaded = builder.load(data, builder.group_id(), lanes, mask);
    builder.store(data, builder.group_id(), loaded + 1, mask);
    builder.store(builder.declare({.element = type, .word = 2}), builder.group_id(), loaded);
    const auto code = driver.load(compile(driver.compiler(), kernel, {}).binary);
    for (int count = -1; count <= lanes + 1; ++count) {
      const std::size_t taken = std::clamp(count, 0, lanes) * bytes;
      for (const std::size_t start : {std::size_t{0}, page.size() - taken}) {
        std::ranges::generate(page, [k = 0]() mutable { return k++ % 251; });
        std::vector<std::uint8_t> wanted(page.begin(), page.end());
        std::vector<std::uint8_t> seen(lanes * bytes, 1);
        std::vector<std::uint8_t> visible(lanes * bytes, 0);
        std::ranges::copy(page.subspan(start, taken), visible.begin());
        for (std::size_t k = 0; k < taken; k += bytes) ++wanted[start + k];
        const std::uint64_t words[] = {word(page.data()) + start, static_cast<std::uint32_t>(count), word(seen.data())};
        driver.new_stream()->launch(*code, 1, words);
        ASSERT_TRUE(std::ranges::equal(page, wanted)) << count << " at " << start;
        ASSERT_EQ(seen, visible) << count << " at " << start;
      }
    }
  });
}

TEST(Cpu, StridedLanesTouchNothingBeyondTheirEnds) {
  constexpr int lanes = 16;
  const FencedPage fenced;
  const std::span page = fenced.bytes();
  for_each_width([&](jit::Driver& driver, DType type, int bytes) {
    for (const int step : {2, 3, 4, 5, -3}) {
      // Swaps neighbouring lanes.
      Kernel kernel{.name = "strided"};
      Builder builder(kernel);
      const kir::MemoryId data = builder.declare({.element = type});
      const Value places = builder.iota({DType::i32, lanes}) * step + builder.argument(DType::i32, 1);
      const Value loaded = builder.gather(data, places);
      std::vector<std::uint8_t> swapped(lanes);
      for (int lane = 0; lane < lanes; ++lane) swapped[lane] = lane ^ 1;
      builder.scatter(data, places, builder.shuffle(loaded, loaded, swapped));
      const auto code = driver.load(compile(driver.compiler(), kernel, {}).binary);

      const int span = (lanes - 1) * std::abs(step);
      for (const int lowest : {0, static_cast<int>(page.size()) / bytes - 1 - span}) {
        const int first = step > 0 ? lowest : lowest + span;
        std::ranges::generate(page, [k = 0]() mutable { return k++ % 251; });
        std::vector<std::uint8_t> wanted(page.begin(), page.end());
        for (int lane = 0; lane < lanes; ++lane)
          std::copy_n(&page[(first + (lane ^ 1) * step) * bytes], bytes, &wanted[(first + lane * step) * bytes]);
        const std::uint64_t words[] = {word(page.data()), static_cast<std::uint64_t>(first)};
        driver.new_stream()->launch(*code, 1, words);
        ASSERT_TRUE(std::ranges::equal(page, wanted)) << "step " << step << " from " << first;
      }
    }
  });
}

TEST(Cpu, GathersNarrowElementsFromAnyAddress) {
  constexpr int lanes = 16;
  std::vector<std::uint8_t> bytes(128);
  std::iota(bytes.begin(), bytes.end(), 128);
  // Only a processor with quick gathers takes them by words.
  const auto driver = open_with("ACCY_CPU_ISA", "avx2");
  for (const DType type : {DType::i8, DType::u16}) {
    Kernel kernel{.name = "gather"};
    Builder builder(kernel);
    const Value lane = builder.iota({DType::i32, lanes});
    const Value found = builder.gather(builder.declare({.element = type}), lane * 3 - 20, not_equal(lane, 5));
    builder.store(builder.declare({.element = type, .word = 1}), builder.group_id(), found);
    const int size = detail::size_of(type);
    for (int start = 48; start < 52; start += size) {
      std::vector<std::uint8_t> got(static_cast<std::size_t>(lanes) * size, 1);
      run(*driver, kernel, 1, {word(&bytes[start]), word(got.data())});
      for (int k = 0; k < std::ssize(got); ++k)
        ASSERT_EQ(got[k], k / size == 5 ? 0 : bytes[start + (k / size * 3 - 20) * size + k % size])
            << start << ' ' << k;
    }
  }
}

TEST(Cpu, RunsEachGroupOnceWhileHelpersComeAndGo) {
  const Kernel kernel = in_place(DType::i32, 1, [](Builder&, Value x) { return x + 1; });
  const auto code = host().load(compile(host().compiler(), kernel, {}).binary);
  const auto launch_many = [&] {
    const auto stream = host().new_stream();
    for (int turn = 0; turn < 600; ++turn) {
      std::vector<std::int32_t> counts(turn % 7 == 0 ? 5000 + turn : 2 + turn % 9);
      stream->launch(*code, std::ssize(counts), {{word(counts.data())}});
      ASSERT_EQ(std::ranges::count(counts, 1), std::ssize(counts));
      if (turn % 4 == 0) std::this_thread::sleep_for(std::chrono::microseconds(turn / 4));
    }
  };
  launch_many();
  const std::jthread other(launch_many);
  launch_many();
}

TEST(Cpu, UncheckedDivisionDoesNotTrap) {
  const Kernel kernel = in_place(DType::i64, 2, [](Builder& builder, Value x) {
    return builder.unchecked(Op::divide, builder.argument(DType::i64, 1), x);
  });
  std::int64_t data[] = {0, -1, 2, -4};
  run(host(), kernel, 2, {word(data), std::uint64_t{1} << 63U});
  EXPECT_EQ(data[2], -(std::int64_t{1} << 62));
  EXPECT_EQ(data[3], std::int64_t{1} << 61);
}

TEST(Cpu, IgnoresAndKeepsTheCallersRoundingMode) {
  const Kernel kernel = in_place(DType::f32, 1, [](Builder&, Value x) { return x + 0x1p-30; });
  const auto code = host().load(compile(host().compiler(), kernel, {}).binary);
  std::vector<float> data(100000, 1);
  std::fesetround(FE_UPWARD);
  for (const std::int64_t groups : {1, 100000}) host().new_stream()->launch(*code, groups, {{word(data.data())}});
  volatile float one = 1;
  const volatile float sum = one + 0x1p-30F;
  std::fesetround(FE_TONEAREST);
  EXPECT_GT(float{sum}, 1);
  EXPECT_EQ(data, std::vector<float>(100000, 1));
}

TEST(Cpu, GivesEachThreadItsOwnScratch) {
  constexpr int count = 3 << 20;  // More than a stack holds.
  const Kernel kernel = in_place(DType::i32, 1, [](Builder& builder, Value x) {
    const kir::MemoryId scratch = builder.declare({.space = kir::Space::shared, .element = DType::i32, .count = count});
    const Value zero = builder.integer({DType::i32}, 0);
    const kir::Local sum = builder.local(zero);
    builder.for_(zero, zero + count, count / 1024, [&](Value k) { builder.store(scratch, k, x); });
    builder.for_(zero, zero + count, count / 1024, [&](Value k) { sum.set(sum.get() + builder.load(scratch, k)); });
    return sum.get();
  });
  std::vector<std::int32_t> data(500);
  std::iota(data.begin(), data.end(), 0);
  run(host(), kernel, std::ssize(data), {word(data.data())});
  for (int k = 0; k < std::ssize(data); ++k) ASSERT_EQ(data[k], 1024 * k);
}

TEST(Cpu, HoistsInvariantsOutOfLoops) {
  const Kernel kernel = in_place(DType::f32, 1, [](Builder& builder, Value x) {
    const kir::Local sum = builder.local(x);
    builder.for_(builder.group_id(), builder.argument(DType::i32, 1), 1,
                 [&](Value) { sum.set(sum.get() + builder.compute(Op::sqrt, {builder.argument(DType::f32, 2)})); });
    return sum.get();
  });
  const std::string listing = compile(host().compiler(), kernel, {.with_listing = true}).listing;
  ASSERT_NE(listing.find("phi float"), std::string::npos) << listing;
  EXPECT_LT(listing.find("@llvm.sqrt"), listing.find("phi float")) << listing;
}

TEST(Cpu, ForkedChildrenCompileAndRunWhileTheParentDoes) {
  ASSERT_TRUE(doubles_in_parallel());
  std::atomic<bool> done = false;
  std::thread busy([&] {
    while (!done) EXPECT_TRUE(doubles_in_parallel());
  });
  for (int attempt = 0; attempt < 5; ++attempt) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      _exit(doubles_in_parallel() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  done = true;
  busy.join();
}

TEST(Cpu, RefusesBrokenObjectFiles) {
  const jit::Binary whole = compile(host().compiler(), doubling(), {}).binary;
  std::vector<jit::Binary> broken(4, whole);
  broken[0].artifact.code.clear();
  broken[1].artifact.code.resize(whole.artifact.code.size() / 2);
  broken[2].artifact.format = ArtifactFormat::spirv;
  broken[3].entry = "absent";
  for (const jit::Binary& binary : broken) {
    EXPECT_TRUE(fails_with(ErrorCode::invalid_artifact, "cannot load CPU code", [&] { (void)host().load(binary); }));
  }
}

TEST(Cpu, UnmapsCodeThatIsDestroyed) {
  const auto anonymous_code_regions = [] {
    std::ifstream maps("/proc/self/maps");
    int count = 0;
    for (std::string line; std::getline(maps, line);) count += line.find(" r-xp 00000000 00:00 0") != line.npos ? 1 : 0;
    return count;
  };
  const jit::Binary binary = compile(host().compiler(), doubling(), {}).binary;
  const int before = anonymous_code_regions();
  auto code = host().load(binary);
  EXPECT_GT(anonymous_code_regions(), before);
  code.reset();
  EXPECT_EQ(anonymous_code_regions(), before);
}

template <class T>
void expect_transposes(DType type, int side) {
  Kernel kernel{.name = "transpose"};
  Builder builder(kernel);
  const kir::MemoryId data = builder.declare({.element = type});
  std::vector<Value> rows(side);
  for (int row = 0; row < side; ++row) rows[row] = builder.load(data, builder.group_id() + row * side, side);
  rows = jit::transposed(std::move(rows));
  for (int row = 0; row < side; ++row) builder.store(data, builder.group_id() + row * side, rows[row]);

  std::vector<T> square(static_cast<std::size_t>(side) * side);
  std::iota(square.begin(), square.end(), T{0});
  run(host(), kernel, 1, {word(square.data())});
  for (int k = 0; k < side * side; ++k)
    ASSERT_EQ(square[k], k % side * side + k / side) << sizeof(T) << " bytes, side " << side << ", element " << k;
}

// A host's own kernels meet only the sides that suit its vectors.
TEST(Cpu, TransposesSquaresForEveryVectorWidth) {
  for (const int side : {2, 4, 8, 16}) {
    expect_transposes<std::uint8_t>(DType::u8, side);
    expect_transposes<std::int16_t>(DType::i16, side);
    expect_transposes<std::int32_t>(DType::i32, side);
    expect_transposes<std::int64_t>(DType::i64, side);
  }
}

#ifdef __x86_64__
TEST(Cpu, StreamsAlignedStoresAndThenFences) {
  const Kernel kernel =
      in_place(DType::i32, 16, [](Builder&, Value x) { return x + 1; }, {.alignment = 64, .streaming = true});
  const std::string listing = compile(host().compiler(), kernel, {.with_listing = true}).listing;
  ASSERT_NE(listing.find("sfence"), std::string::npos) << listing;
  EXPECT_LT(listing.find("!nontemporal"), listing.find("sfence")) << listing;
  alignas(64) std::int32_t data[64] = {};
  run(host(), kernel, 4, {word(data)});
  EXPECT_EQ(std::ranges::count(data, 1), 64);
}

// The estimate that AVX2 has is only for operands that cannot be subnormal.
TEST(Cpu, FastReciprocalRootsHoldAtTheEndsOfTheRange) {
  using Limits = std::numeric_limits<float>;
  for (const float least : {0.0F, Limits::min()}) {
    std::vector<float> inputs{0, Limits::denorm_min(), 1e-40F, 1e-30F, 3, Limits::max(), Limits::infinity(), NAN};
    inputs.resize(16, 0.7F);
    const Kernel kernel = in_place(DType::f32, 16, [&](Builder& builder, Value x) {
      return builder.compute(Op::rsqrt, {builder.compute(Op::abs, {x}) + least}, Math::fast);
    });
    std::vector<float> results = inputs;
    run(host(), kernel, 1, {word(results.data())});
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      const double wanted = 1 / std::sqrt(double{inputs[k]} + least);
      const bool is_same = std::isnan(wanted) ? std::isnan(results[k]) : results[k] == wanted;
      EXPECT_TRUE(is_same || std::abs(results[k] / wanted - 1) < 1e-6) << inputs[k] << " gives " << results[k];
    }
  }
}

// Loading fails on any call into a library, and needs no processor that could run the code.
TEST(Cpu, CodeForAvx512NeedsNoLibrary) {
  const auto compiler = backends::cpu::make_compiler({backends::cpu::InstructionSet::of_host().triple, "sapphirerapids",
                                                      "+avx2,+avx512bw,+avx512f,+evex512,+f16c,+fma,+sse4.1"});
  EXPECT_EQ(compiler->profile().vector_bytes, 64);
  for (const DType type : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
    const Kernel kernel = in_place(type, 32, [&](Builder& builder, Value x) {
      for (const Op op : {Op::rsqrt, Op::exp, Op::round, Op::log}) x = builder.compute(op, {x}, Math::fast);
      return builder.cast(builder.cast(x, DType::u64), type);
    });
    EXPECT_NE(host().load(compile(*compiler, kernel, {}).binary), nullptr);
  }
}
#endif

}  // namespace
}  // namespace accy::test
