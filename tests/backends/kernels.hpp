// Small kernels that between them use all that a back end translates. Argument k is word k.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <accy/runtime/profile.hpp>

#include "jit/kir/builder.hpp"

namespace accy::test {

using kir::Builder;
using kir::MemoryId;
using kir::Op;
using kir::Value;

inline kir::Kernel build(std::string name, int threads, const std::function<void(Builder&)>& body) {
  kir::Kernel kernel{.name = std::move(name), .threads = threads};
  Builder builder(kernel);
  body(builder);
  return kernel;
}

inline MemoryId input(Builder& b, DType type, std::uint32_t word) {
  return b.declare({.element = type, .word = word, .read_only = true});
}
inline MemoryId output(Builder& b, DType type, std::uint32_t word) {
  return b.declare({.element = type, .word = word});
}
inline MemoryId shared(Builder& b, DType type, std::int64_t count) {
  return b.declare({.space = kir::Space::shared, .element = type, .count = count});
}
inline Value i32(Builder& b, int value) { return b.integer({DType::i32}, value); }
inline Value global_id(Builder& b) { return b.group_id() * b.kernel().threads + b.thread_id(); }

inline int threads_for(const DeviceProfile& profile) { return profile.supports(Feature::workgroups) ? 64 : 1; }

/// (i32 out): the steps that the Collatz sequence takes from each id + 1, added up twice by an outer loop.
inline kir::Kernel collatz(int threads) {
  return build("collatz", threads, [](Builder& b) {
    const kir::Local steps = b.local(i32(b, 0));
    b.for_(i32(b, 0), i32(b, 2), 1, [&](Value) {
      const kir::Local n = b.local(global_id(b) + 1);
      b.while_([&] { return not_equal(n.get(), 1); },
               [&] {
                 b.if_(equal(n.get() & 1, 0), [&] { n.set(n.get() >> 1); }, [&] { n.set(n.get() * 3 + 1); });
                 steps.set(steps.get() + 1);
               });
    });
    b.store(output(b, DType::i32, 0), global_id(b), steps.get());
  });
}

/// (in, out): reverses each run of `lanes` elements, once for each way to reach global memory and once through shared
/// memory. `out` takes the four results one after another, each `count` long.
inline kir::Kernel reverse_runs(DType type, int lanes, int threads, int count) {
  return build("reverse_runs", threads, [=](Builder& b) {
    const kir::AccessHints aligned{.alignment = lanes * detail::size_of(type)};
    const kir::AccessHints streaming{.alignment = aligned.alignment, .streaming = true};
    const auto reversed = [&](Value run) {
      std::vector<Value> elements;
      for (int lane = lanes - 1; lane >= 0; --lane) elements.push_back(b.extract(run, lane));
      return b.pack(elements);
    };
    const Value at = global_id(b) * lanes;
    const MemoryId in = input(b, type, 0);
    const MemoryId out = output(b, type, 1);
    b.store(out, at, reversed(b.load(in, at, lanes, {}, aligned)), {}, aligned);

    const Value wide = b.cast(at, DType::i64);
    b.store(out, wide + count, reversed(b.load(in, wide, lanes, {}, streaming)), {}, streaming);

    const Value fresh = b.load(b.declare({.element = type, .word = 0, .coherent = true}), at, lanes, {}, aligned);
    b.store(b.declare({.element = type, .word = 1, .coherent = true}), at + 2 * count, reversed(fresh), {}, aligned);

    // Each thread takes the run that its mirror image stored.
    const MemoryId tile = shared(b, type, threads * lanes);
    const Value mirror = (threads - 1 - b.thread_id()) * lanes;
    b.store(tile, mirror, b.load(in, b.group_id() * (threads * lanes) + mirror, lanes, {}, aligned), {}, aligned);
    b.barrier();
    std::vector<Value> elements;
    for (int lane = lanes - 1; lane >= 0; --lane) elements.push_back(b.load(tile, b.thread_id() * lanes + lane));
    b.barrier();
    for (int lane = 0; lane < lanes; ++lane) b.store(tile, mirror + lane, elements[lane]);
    b.barrier();
    b.store(out, at + 3 * count, b.load(tile, mirror, lanes, {}, aligned), {}, aligned);
  });
}

/// (address, value): stores a scalar argument one element before the address.
inline kir::Kernel store_before(DType type) {
  return build("store_before", 1, [=](Builder& b) { b.store(output(b, type, 0), i32(b, -1), b.argument(type, 1)); });
}

/// (u32 out): each thread sums a strided part of `count` shared words, which other threads set to their positions.
inline kir::Kernel sum_shared(int threads, int count) {
  return build("sum_shared", threads, [=](Builder& b) {
    const MemoryId flag = shared(b, DType::u8, 1);
    const MemoryId words = shared(b, DType::u32, count);
    b.for_(threads - 1 - b.thread_id(), i32(b, count), threads,
           [&](Value k) { b.store(words, k, b.cast(k, DType::u32)); });
    b.if_(equal(b.thread_id(), 0), [&] { b.store(flag, i32(b, 0), b.integer({DType::u8}, 7)); });
    b.barrier();
    const kir::Local sum = b.local(b.cast(b.load(flag, i32(b, 0)), DType::u32));
    b.for_(b.thread_id(), i32(b, count), threads, [&](Value k) { sum.set(sum.get() + b.load(words, k)); });
    b.store(output(b, DType::u32, 0), b.thread_id(), sum.get());
  });
}

/// (in, out): row k of `out` is `in` as shuffled over a distance of 2^k.
inline kir::Kernel exchange_lanes(DType type, int threads, int subgroup_size) {
  return build("exchange_lanes", threads, [=](Builder& b) {
    const Value value = b.load(input(b, type, 0), b.thread_id());
    const MemoryId out = output(b, type, 1);
    for (int row = 0; 1 << row < subgroup_size; ++row) {
      b.store(out, b.thread_id() + row * threads, b.shuffle_xor(value, 1 << row));
    }
  });
}

inline constexpr Op atomic_ops[] = {Op::add,    Op::minimum, Op::maximum, Op::bit_and,
                                    Op::bit_or, Op::bit_xor, Op::literal};

/// (in, cells, old): every thread applies op k with its element of `in` to cell k, and then tries to swap it into one
/// more cell that holds 0. `old` takes what the exchange gave, and then what the swap gave. In shared memory there must
/// be one group.
inline kir::Kernel apply_atomics(DType type, kir::Space space, int threads) {
  return build("apply_atomics", threads, [=](Builder& b) {
    constexpr int count = std::size(atomic_ops) + 1;
    const MemoryId global = output(b, type, 1);
    const MemoryId cells = space == kir::Space::shared ? shared(b, type, count) : global;
    const auto move = [&](MemoryId to, MemoryId from) {
      if (to == from) return;
      b.barrier();
      b.for_(b.thread_id(), i32(b, count), threads, [&](Value k) { b.store(to, k, b.load(from, k)); });
      b.barrier();
    };
    move(cells, global);
    const Value value = b.load(input(b, type, 0), global_id(b));
    const MemoryId old = output(b, type, 2);
    Value last;
    for (int k = 0; k < count - 1; ++k) last = b.atomic(atomic_ops[k], cells, i32(b, k), value);
    b.store(old, global_id(b) * 2, last);
    b.store(old, global_id(b) * 2 + 1, b.compare_exchange(cells, i32(b, count - 1), b.integer({type}, 0), value));
    move(global, cells);
  });
}

/// (total): every thread adds a half.
inline kir::Kernel add_halves(DType type, int threads) {
  return build("add_halves", threads,
               [=](Builder& b) { b.atomic(Op::add, output(b, type, 0), i32(b, 0), b.real({type}, 0.5)); });
}

/// (i32 parts, i32 ticket, i32 total, i32 groups): each group publishes its id + 1, and the last to finish waits until
/// it sees them all, and adds them up.
inline kir::Kernel last_group_sums(int threads) {
  return build("last_group_sums", threads, [=](Builder& b) {
    const MemoryId parts = b.declare({.element = DType::i32, .word = 0, .coherent = true});
    const MemoryId ticket = shared(b, DType::i32, 1);
    const Value groups = b.argument(DType::i32, 3);
    const Value zero = i32(b, 0);
    b.if_(equal(b.thread_id(), 0), [&] {
      b.store(parts, b.group_id(), b.group_id() + 1);
      b.store(ticket, zero, b.atomic(Op::add, output(b, DType::i32, 1), zero, i32(b, 1)));
    });
    b.barrier();
    b.if_(equal(b.load(ticket, zero), groups - 1), [&] {
      b.for_(b.thread_id(), groups, threads, [&](Value k) {
        b.prefetch(parts, k + 1'000'000);
        b.while_([&] { return equal(b.load(parts, k), 0); }, [] {});
        b.atomic(Op::add, output(b, DType::i32, 2), zero, b.load(parts, k));
      });
    });
  });
}

/// (u64 out, ...): stores at `out[word 1]` the sum of the first sixty and the last sixty later words, each times its
/// position.
inline kir::Kernel weigh_words(std::uint32_t words) {
  return build("weigh_words", 1, [=](Builder& b) {
    Value sum = b.integer({DType::u64}, 0);
    for (std::uint32_t word = 2; word < words; ++word) {
      if (word < 62 || word + 60 >= words) sum = sum + b.argument(DType::u64, word) * word;
    }
    b.store(output(b, DType::u64, 0), b.argument(DType::i32, 1), sum);
  });
}

/// (u32 cells): each cell becomes three times itself, plus its position and one.
inline kir::Kernel advance(int threads) {
  return build("advance", threads, [](Builder& b) {
    const MemoryId cells = output(b, DType::u32, 0);
    const Value at = global_id(b);
    b.store(cells, at, b.load(cells, at) * 3 + b.cast(at, DType::u32) + 1);
  });
}

/// (in, out): `out[0]` is `in[0] * in[1] + in[2]`, rounded twice.
inline kir::Kernel multiply_then_add(DType type) {
  return build("multiply_then_add", 1, [=](Builder& b) {
    const MemoryId in = input(b, type, 0);
    b.store(output(b, type, 1), i32(b, 0), b.load(in, i32(b, 0)) * b.load(in, i32(b, 1)) + b.load(in, i32(b, 2)));
  });
}

/// (in, out): every elementwise op that `type` has, and its casts to and from every type.
inline kir::Kernel every_op(DType type, Math math) {
  return build("every_op", 1, [=](Builder& b) {
    const MemoryId in = input(b, type, 0);
    const MemoryId out = output(b, type, 1);
    const Value operands[] = {b.load(in, i32(b, 0)), b.load(in, i32(b, 1)), b.load(in, i32(b, 2))};
    int position = 0;
    const auto keep = [&](Value value) { b.store(out, i32(b, position++), b.cast(value, type)); };
    for (int number = 0; number < detail::ir::op_count; ++number) {
      const auto op = static_cast<Op>(number);
      const bool logical = op >= Op::bit_and && op <= Op::bit_not;
      const bool integral = op == Op::modulo || (op >= Op::bit_and && op <= Op::countl_zero);
      const bool floating = op >= Op::floor && op <= Op::erfc;
      if (!is_elementwise(op) || (op >= Op::where && op <= Op::bit_cast)) continue;
      if (type == DType::boolean ? !logical && op != Op::equal : detail::is_float(type) ? integral : floating) continue;
      keep(b.compute(op, std::span(operands, info(op).arity), math));
    }
    keep(where(not_equal(operands[0], operands[1]), operands[1], operands[2]));
    for (int other = 0; other < detail::dtype_count; ++other) keep(b.cast(operands[0], static_cast<DType>(other)));
  });
}

/// All of the above, in every variety that the profile allows.
inline std::vector<kir::Kernel> every_kernel(const DeviceProfile& profile) {
  const int threads = threads_for(profile);
  std::vector kernels{collatz(threads),
                      sum_shared(threads, static_cast<int>(profile.limits.shared_bytes - 16) / 4),
                      last_group_sums(threads),
                      weigh_words(500),
                      advance(threads),
                      multiply_then_add(DType::f32),
                      build("nothing", 1, [](Builder&) {})};
  for (const DType type : {DType::boolean, DType::i8, DType::f16, DType::i32, DType::f32, DType::u64, DType::f64}) {
    kernels.push_back(store_before(type));
    for (int lanes = 1; lanes * detail::size_of(type) <= 16; lanes *= 2) {
      kernels.push_back(reverse_runs(type, lanes, threads, 1024));
    }
  }
  for (int type = 0; type < detail::dtype_count; ++type) {
    kernels.push_back(every_op(static_cast<DType>(type), Math::exact));
  }
  kernels.push_back(every_op(DType::f32, Math::fast));
  for (const DType type : {DType::i32, DType::u32, DType::i64, DType::u64}) {
    if (detail::size_of(type) == 8 && !profile.supports(Feature::atomic_i64)) continue;
    kernels.push_back(apply_atomics(type, kir::Space::global, threads));
    kernels.push_back(apply_atomics(type, kir::Space::shared, threads));
  }
  if (profile.supports(Feature::atomic_add_f32)) kernels.push_back(add_halves(DType::f32, threads));
  if (profile.supports(Feature::atomic_add_f64)) kernels.push_back(add_halves(DType::f64, threads));
  if (profile.supports(Feature::subgroup_shuffle)) {
    kernels.push_back(exchange_lanes(DType::f64, threads, profile.subgroup_size));
  }
  return kernels;
}

}  // namespace accy::test
