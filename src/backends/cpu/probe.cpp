// Reads cores, caches and memory from the operating system, and measures the bandwidth.
#include "backends/cpu/probe.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstring>
#include <fstream>
#include <optional>
#include <set>
#include <vector>

#include <llvm/Config/llvm-config.h>

#include "backends/cpu/memory.hpp"
#include "backends/cpu/workers.hpp"
#include "jit/settings.hpp"
#include "jit/text.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace accy::backends::cpu {
namespace {

using detail::text;

constexpr int most_threads = 4096;

/// The first line of a file that starts with `prefix`; empty when there is none.
std::string read_line(const std::string& path, std::string_view prefix = "") {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(prefix)) return line;
  }
  return "";
}

std::optional<std::int64_t> leading_number(std::string_view digits) {
  std::int64_t number = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc{}) return std::nullopt;
  return number;
}

std::vector<int> allowed_cores() {
  std::vector<int> cores;
  cpu_set_t set;
  const bool known = sched_getaffinity(0, sizeof set, &set) == 0;
  for (int core = 0; core < (known ? CPU_SETSIZE : sysconf(_SC_NPROCESSORS_ONLN)); ++core) {
    if (!known || CPU_ISSET(core, &set)) cores.push_back(core);
  }
  return cores;
}

int count_threads(std::int64_t cores) {
  if (const std::string setting = jit::setting(jit::Variable::threads); !setting.empty()) {
    const std::int64_t count = leading_number(setting).value_or(0);
    if (count < 1 || count > most_threads || text(count) != setting) {
      detail::fail(ErrorCode::invalid_argument, "ACCY_THREADS is \"", setting, "\", but must be from 1 to ",
                   most_threads);
    }
    return static_cast<int>(count);
  }
  // A container may see every core of its host, and have time on only a few.
  const std::string limit = read_line("/sys/fs/cgroup/cpu.max");
  const auto quota = leading_number(limit);
  const auto period = leading_number(limit.substr(limit.find(' ') + 1));
  if (quota && period > 0) cores = std::min(cores, (*quota + *period - 1) / *period);
  return static_cast<int>(std::max<std::int64_t>(cores, 1));
}

void probe_caches(DeviceProfile& profile, const std::vector<int>& cores) {
  const auto read = [](int core, int cache, std::string_view field) {
    return read_line(text("/sys/devices/system/cpu/cpu", core, "/cache/index", cache, '/', field));
  };
  int last = -1;
  for (int cache = 0; const auto level = leading_number(read(cores.front(), cache, "level")); ++cache) {
    const auto kibibytes = leading_number(read(cores.front(), cache, "size"));
    if (kibibytes <= 0 || read(cores.front(), cache, "type") == "Instruction") continue;
    if (level == 1) profile.l1_bytes = *kibibytes << 10;
    if (level == 2) profile.l2_bytes = *kibibytes << 10;
    profile.last_level_bytes = *kibibytes << 10;
    last = cache;
  }
  if (last >= 0) {
    std::set<std::string> instances;
    for (const int core : cores) instances.insert(read(core, last, "shared_cpu_list"));
    profile.last_level_bytes *= static_cast<std::int64_t>(instances.size());
    return;
  }
#ifdef _SC_LEVEL1_DCACHE_SIZE
  // Sandboxes hide those files, and then the C library asks the processor.
  for (const auto& [name, field] :
       {std::pair{_SC_LEVEL1_DCACHE_SIZE, &profile.l1_bytes}, std::pair{_SC_LEVEL2_CACHE_SIZE, &profile.l2_bytes},
        std::pair{_SC_LEVEL3_CACHE_SIZE, &profile.last_level_bytes}}) {
    if (sysconf(name) > 0) *field = sysconf(name);
  }
#endif
}

/// Leaves `to` out of the caches, so that a small buffer is enough to measure main memory.
void copy_past_caches(std::byte* to, const std::byte* from, std::size_t bytes) {
#ifdef __SSE2__
  for (std::size_t offset = 0; offset < bytes; offset += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + offset),
                     _mm_load_si128(reinterpret_cast<const __m128i*>(from + offset)));
  }
  _mm_sfence();
#else
  std::memcpy(to, from, bytes);
#endif
}

double measure_bandwidth(int threads) {
  constexpr std::size_t piece = 512 << 10;
  constexpr int rounds = 5;
  const int pieces = std::clamp(threads, 4, 64);
  const Block block(2 * piece * pieces);
  std::chrono::duration<double> best{1e9};
  for (int round = 0; round < rounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    share_out(pieces, threads, [&](std::int64_t first, std::int64_t end) {
      for (std::int64_t k = first; k < end; ++k) {
        copy_past_caches(block.data() + (2 * k + round % 2) * piece, block.data() + (2 * k + 1 - round % 2) * piece,
                         piece);
      }
    });
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return static_cast<double>(block.size()) / best.count();
}

}  // namespace

DeviceProfile probe(const InstructionSet& instructions) {
  using detail::bit;
  DeviceProfile profile;
  const std::string model = read_line("/proc/cpuinfo", "model name");
  const std::size_t colon = model.find(": ");
  profile.identity = colon != std::string::npos ? model.substr(colon + 2) : instructions.processor;
  profile.driver = "LLVM " LLVM_VERSION_STRING;
  profile.architecture = instructions.processor;

  profile.format_bits = bit(ArtifactFormat::object);
  profile.feature_bits = bit(Feature::subnormals) | bit(Feature::atomic_i64) | bit(Feature::atomic_add_f32) |
                         bit(Feature::atomic_add_f64) | bit(Feature::forward_progress);
  if (instructions.fuses()) profile.feature_bits |= bit(Feature::fused_multiply_add);
  if (instructions.converts_f16()) profile.feature_bits |= bit(Feature::f16);
  if (instructions.has("avx512bw")) profile.feature_bits |= bit(Feature::masked_vectors);
  if (instructions.has_quick_avx2()) profile.feature_bits |= bit(Feature::quick_gathers);
  if (instructions.has_keen_prefetcher()) profile.feature_bits |= bit(Feature::keen_prefetcher);
  if (instructions.is_intel()) profile.feature_bits |= bit(Feature::shy_prefetcher);
  if (instructions.has_dear_loads()) profile.feature_bits |= bit(Feature::dear_loads);
  profile.vector_bytes = instructions.vector_bytes();

  const std::int64_t memory = std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  profile.limits.memory_bytes =
      std::min(memory, leading_number(read_line("/sys/fs/cgroup/memory.max")).value_or(memory));
  profile.limits.allocation_bytes = profile.limits.memory_bytes;
  profile.limits.shared_bytes = 64 << 20;
  // A Group kernel runs as loops over vectors, so these are a choice: the sizes that most GPU code is written for.
  profile.limits.threads_per_group = 1024;
  profile.subgroup_size = 32;

  const std::vector<int> cores = allowed_cores();
  profile.compute_units = count_threads(static_cast<std::int64_t>(cores.size()));
  probe_caches(profile, cores);
  static const double bandwidth = measure_bandwidth(profile.compute_units);
  profile.bytes_per_second = bandwidth;
  return profile;
}

}  // namespace accy::backends::cpu
