// Fills operands, checks results against the reference, and takes the median time.
#include "harness/harness.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <random>
#include <set>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "harness/reference.hpp"

namespace bench {
namespace {

constexpr int samples_of_one_turn = 9;
/// Short turns meet the machine in the same state as their neighbours do.
constexpr int samples_of_each_turn = 3;
/// A driver's queue must hold it all, even at several launches for each call.
constexpr std::int64_t longest_queued_batch = 128;

Case parse(const std::string& line) {
  std::istringstream words(line);
  Case which;
  words >> which.workload >> which.sets >> which.seconds >> which.queued >> which.turns;
  std::size_t rank = 0;
  int format = 0;
  for (Operand operand; words >> operand.is_read >> operand.is_written >> operand.is_integer >> format >> operand.low >>
                        operand.high >> operand.offset >> rank;) {
    operand.format = static_cast<Format>(format);
    operand.shape.resize(rank);
    operand.strides.resize(rank);
    for (std::int64_t& extent : operand.shape) words >> extent;
    for (std::int64_t& stride : operand.strides) words >> stride;
    ++operand.seed;
    which.operands.push_back(operand);
  }
  if (which.operands.empty() || !words.eof()) throw std::runtime_error("cannot read the case: " + line);
  return which;
}

template <class Body>
void in_parallel(std::int64_t count, const Body& body) {
  const std::int64_t parts = std::min<std::int64_t>(std::thread::hardware_concurrency(), count >> 18) + 1;
  std::vector<std::jthread> threads;
  for (std::int64_t part = 1; part < parts; ++part) {
    threads.emplace_back(body, count * part / parts, count * (part + 1) / parts);
  }
  body(0, count / parts);
}

/// `value` has no more digits than the format.
std::uint16_t narrow(float value, Format format) {
  const auto top = static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16U);
  if (format == Format::bf16) return top;
  return (top & 0x8000U) | std::bit_cast<std::uint32_t>(std::abs(value) * 0x1p-112F) >> 13U;
}

double element(float* values, const Operand& operand, std::int64_t k) {
  if (operand.format == Format::f32) return values[k];
  if (operand.format == Format::f64) return reinterpret_cast<double*>(values)[k];
  const std::uint32_t bits = integers<std::uint16_t>(values)[k];
  if (operand.format == Format::bf16) return std::bit_cast<float>(bits << 16U);
  if ((bits & 0x7c00U) == 0x7c00U) return NAN;
  return std::bit_cast<float>((bits & 0x8000U) << 16U | (bits & 0x7fffU) << 13U) * 0x1p112;
}

/// An output starts with all bits set, which is NaN in every format, so that an element that is never written shows.
void fill(float* values, const Operand& operand) {
  in_parallel(operand.is_read ? operand.span() : operand.words(), [&](std::int64_t begin, std::int64_t end) {
    float* __restrict unaliased = values;  // Lets the loop be vectorised.
    if (!operand.is_read) return std::fill(values + begin, values + end, std::bit_cast<float>(~0U));
    if (operand.format == Format::f64) {
      for (std::int64_t k = begin; k < end; ++k) reinterpret_cast<double*>(values)[k] = operand[k];
      return;
    }
    if (operand.format != Format::f32) {
      auto* __restrict halves = integers<std::uint16_t>(values);
      for (std::int64_t k = begin; k < end; ++k) halves[k] = narrow(operand[k], operand.format);
      return;
    }
    if (operand.is_integer) {
      auto* __restrict whole = integers<std::uint32_t>(values);
      for (std::int64_t k = begin; k < end; ++k) whole[k] = operand.integer(k);
      return;
    }
    for (std::int64_t k = begin; k < end; ++k) unaliased[k] = operand[k];
  });
}

float* staging(std::int64_t count) {
  static std::vector<float> values;
  if (std::ssize(values) < count) values.resize(count);
  return values.data();
}

std::vector<Buffers> make_sets(Machine& machine, const Case& which) {
  std::vector<Buffers> sets(which.sets);
  for (const Operand& operand : which.operands) {
    const std::int64_t count = operand.words();
    if (!machine.is_host()) fill(staging(count), operand);
    for (Buffers& set : sets) {
      set.push_back(machine.allocate(count));
      if (machine.is_host()) {
        fill(set.back(), operand);
      } else if (&set == &sets.front() || !machine.copy(set.back(), sets.front().back(), count)) {
        machine.upload(set.back(), staging(count), count);
      }
    }
  }
  return sets;
}

/// Every float must be finite. The first, the last and some runs between are compared with the reference, in order.
double worst_error(float* values, const Operand& operand, const Expected& expected) {
  const std::int64_t count = operand.size();
  if (expected.accepts) {
    if (expected.accepts({integers<std::uint32_t>(values), static_cast<std::size_t>(count)})) return 0;
    throw std::runtime_error("the result is wrong");
  }
  std::atomic<std::int64_t> unwritten = 0;
  in_parallel(count, [&](std::int64_t begin, std::int64_t end) {
    std::int64_t found = 0;
    for (std::int64_t k = begin; k < end; ++k) found += std::isfinite(element(values, operand, k)) ? 0 : 1;
    unwritten += found;
  });
  if (unwritten > 0) throw std::runtime_error(std::to_string(unwritten) + " results are unwritten or not finite");

  const std::int64_t length = std::min(count, expected.run_length);
  const std::int64_t last = count - length;
  std::mt19937_64 engine(count);
  std::set<std::int64_t> starts{0, last};
  for (int run = 0; run < 6 && last > 0; ++run) starts.insert(static_cast<std::int64_t>(engine() % last));
  double worst = 0;
  double excused = expected.chaotic * static_cast<double>(length * std::ssize(starts));
  for (const std::int64_t start : starts) {
    for (std::int64_t k = start; k < start + length; ++k) {
      const double got = operand.is_integer ? integers(values)[k] : element(values, operand, k);
      const double wanted = expected.at(k);
      const double error = std::abs(got - wanted) / (expected.scale + std::abs(wanted));
      if (error <= expected.tolerance) {
        worst = std::max(worst, error);
      } else if (--excused < 0) {
        throw std::runtime_error(
            (std::ostringstream() << "element " << k << " is " << got << ", not " << wanted).str());
      }
    }
  }
  return worst;
}

double check(Machine& machine, const Case& which, const Buffers& buffers) {
  const std::vector<Expected> expected = reference(which);
  machine.synchronize();
  double worst = 0;
  for (std::size_t k = 0, output = 0; k < buffers.size(); ++k) {
    if (!which.operands[k].is_written) continue;
    const std::int64_t count = which.operands[k].words();
    if (!machine.is_host()) machine.download(staging(count), buffers[k], count);
    worst = std::max(
        worst, worst_error(machine.is_host() ? buffers[k] : staging(count), which.operands[k], expected.at(output++)));
  }
  return worst;
}

/// Each sample is a batch of launches with one wait at its end, which keeps a GPU's queue full.
class Timer {
 public:
  Timer(Machine& machine, const std::vector<Launch>& launches, const Case& which)
      : machine_(machine),
        launches_(launches),
        queued_(which.queued && machine.can_queue()),
        samples_(which.turns == 1 ? samples_of_one_turn : samples_of_each_turn),
        batch_(std::ssize(launches) + 1) {
    const double seconds = which.seconds / samples_;
    const std::int64_t most = queued_ ? longest_queued_batch : INT64_MAX;
    double estimate = seconds_each();
    while (estimate * batch_ < seconds && 2 * batch_ <= most) {
      batch_ *= 2;
      estimate = seconds_each();
    }
    batch_ = std::min(static_cast<std::int64_t>(std::ceil(seconds / estimate)), most);
  }

  double seconds_each() {
    const auto batch = [&] {
      for (std::int64_t k = 0; k < batch_; ++k) {
        launches_[next_]();
        if (++next_ == launches_.size()) next_ = 0;
      }
    };
    return machine_.seconds_for(batch, queued_) / static_cast<double>(batch_);
  }

  double median_nanoseconds() {
    std::vector<double> times(samples_);
    for (double& time : times) time = seconds_each();
    std::sort(times.begin(), times.end());
    return times[samples_ / 2] * 1e9;
  }

 private:
  Machine& machine_;
  const std::vector<Launch>& launches_;
  bool queued_;
  int samples_;
  std::int64_t batch_;
  std::size_t next_ = 0;
};

void send(const std::string& reply) { std::cout << "result " << reply << '\n' << std::flush; }

/// Sends the replies of all turns but the last, and gives that one.
std::string answer(Machine& machine, const Implementations& implementations, const Case& which) {
  const auto implementation = implementations.find(which.workload);
  if (implementation == implementations.end()) return "absent";
  if (which.seconds == 0) {
    Buffers unfilled;
    for (const Operand& operand : which.operands) unfilled.push_back(machine.allocate(operand.words()));
    implementation->second(which, unfilled)();
    machine.synchronize();
    return "absent";
  }
  const std::vector<Buffers> sets = make_sets(machine, which);
  std::vector<Launch> launches;
  launches.reserve(sets.size());
  for (const Buffers& set : sets) launches.push_back(implementation->second(which, set));
  if (!launches.front()) return "absent";
  launches.front()();
  const double error = check(machine, which, sets.front());
  Timer timer(machine, launches, which);
  for (int turn = 1;; ++turn) {
    std::string reply = (std::ostringstream() << "timed " << timer.median_nanoseconds() << ' ' << error).str();
    if (turn == which.turns) return reply;
    send(reply);
    if (std::string line; !std::getline(std::cin, line)) throw std::runtime_error("the next turn never came");
    timer.seconds_each();  // Other sides have had the cores and the caches.
  }
}

}  // namespace

float* Machine::allocate(std::int64_t count) {
  constexpr std::size_t huge_page = 2 << 20;
  const std::size_t bytes = (count * sizeof(float) / huge_page + 1) * huge_page;
  auto* block = static_cast<float*>(std::aligned_alloc(huge_page, bytes));
  if (block == nullptr) throw std::bad_alloc();
  madvise(block, bytes, MADV_HUGEPAGE);
  return blocks_.emplace_back(block);
}

double Machine::seconds_for(const std::function<void()>& launches, bool /*queued*/) {
  const auto start = std::chrono::steady_clock::now();
  launches();
  synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void Machine::release_all() {
  for (float* block : blocks_) std::free(block);
  blocks_.clear();
}

void serve(Machine& machine, const Implementations& implementations) {
  for (std::string line; std::getline(std::cin, line);) {
    std::string reply;
    try {
      reply = answer(machine, implementations, parse(line));
    } catch (const std::exception& error) {
      reply = std::string("failed ") + error.what();
      std::replace(reply.begin(), reply.end(), '\n', ' ');
    }
    machine.release_all();
    send(reply);
  }
}

}  // namespace bench
