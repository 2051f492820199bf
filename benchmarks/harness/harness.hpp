// What every C++ side of the benchmarks shares: it reads cases, checks an implementation, and times it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "harness/case.hpp"

namespace bench {

/// Where a side keeps its operands. The defaults are those of the host.
class Machine {
 public:
  virtual ~Machine() = default;

  /// The memory lasts until `release_all`.
  virtual float* allocate(std::int64_t count);
  virtual void release_all();
  virtual void synchronize() {}

  /// Whether the device can be made to wait until a batch of launches has been queued.
  [[nodiscard]] virtual bool can_queue() const { return false; }
  /// Runs `launches` and waits for them. If they are `queued`, the host's share of the time is left out.
  virtual double seconds_for(const std::function<void()>& launches, bool queued);

  /// The copies are called only when the host cannot reach the memory itself.
  [[nodiscard]] virtual bool is_host() const { return true; }
  virtual void upload(float* /*to*/, const float* /*from*/, std::int64_t /*count*/) {}
  virtual void download(float* /*to*/, const float* /*from*/, std::int64_t /*count*/) {}
  /// Within the device. Says whether the machine can.
  virtual bool copy(float* /*to*/, const float* /*from*/, std::int64_t /*count*/) { return false; }

 protected:
  std::vector<float*> blocks_;
};

using Buffers = std::vector<float*>;
using Launch = std::function<void()>;
/// Binds one set of operands. Only the launch that it gives is timed. It gives none for a case that it cannot run.
using Implementation = std::function<Launch(const Case&, const Buffers&)>;
using Implementations = std::map<std::string, Implementation>;

/// For an implementation with nothing to set up.
inline Implementation direct(void (*run)(const Case&, const Buffers&)) {
  return [run](const Case& which, const Buffers& buffers) -> Launch { return [=] { run(which, buffers); }; };
}

/// Reads a case from each line of standard input and answers it with one line: `result` and then `absent`,
/// `failed MESSAGE` or `timed NANOSECONDS ERROR`. A case that was timed keeps its operands, and takes the
/// following lines as the starts of its further turns.
void serve(Machine& machine, const Implementations& implementations);

}  // namespace bench
