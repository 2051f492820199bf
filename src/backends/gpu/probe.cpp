// Times copies within a GPU.
#include "backends/gpu/probe.hpp"

#include <algorithm>
#include <limits>

namespace accy::backends {
namespace {

double copy_nanoseconds(jit::Stream& stream, jit::Address to, jit::Address from, std::size_t bytes) {
  const auto start = stream.mark(true);
  stream.copy(to, from, bytes);
  const auto end = stream.mark(true);
  end->wait();
  return end->nanoseconds_since(*start);
}

}  // namespace

double measure_bandwidth(jit::Driver& driver, std::int64_t cache_bytes) {
  const auto bytes = static_cast<std::size_t>(std::clamp<std::int64_t>(2 * cache_bytes, 1 << 20, 128 << 20));
  const ProbeMemory owner(driver, 2 * bytes);
  const auto& memory = owner.address;
  if (!memory) return 0;
  const auto stream = driver.new_stream();
  // The first two copies only map the pages of each half.
  stream->copy(*memory + bytes, *memory, bytes);
  stream->copy(*memory, *memory + bytes, bytes);
  double best = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 2; ++round) {
    best = std::min(best, copy_nanoseconds(*stream, *memory + bytes, *memory, bytes));
  }
  return 2e9 * static_cast<double>(bytes) / std::max(best, 1.0);
}

}  // namespace accy::backends
