// Random numbers from Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), written in the language itself.
//
// The seed is the key. The blocks for the counters 0, 1, 2 and so on make one stream of 32-bit words, and number i
// takes the i-th run of as many words as it needs, so a number depends on nothing but the seed and its position.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <accy/dsl/indexing.hpp>
#include <accy/dsl/reductions.hpp>
#include <accy/ir/conditions.hpp>

namespace accy {
namespace detail {

/// `Word` and `Key` are traced u32.
template <class Word, class Key>
constexpr auto philox(std::array<Word, 4> block, std::array<Key, 2> key) {
  for (int round = 0; round < 10; ++round) {
    const auto first = cast<std::uint64_t>(block[0]) * 0xD2511F53U;
    const auto second = cast<std::uint64_t>(block[2]) * 0xCD9E8D57U;
    block = {cast<std::uint32_t>(second >> 32) ^ block[1] ^ key[0], cast<std::uint32_t>(second),
             cast<std::uint32_t>(first >> 32) ^ block[3] ^ key[1], cast<std::uint32_t>(first)};
    key = {key[0] + 0x9E3779B9U, key[1] + 0xBB67AE85U};
  }
  return block;
}

/// Run `number` of the stream, in the first `Words` entries.
template <int Words, class Seed, class Counter>
constexpr auto random_words(const Seed& seed, const Counter& number) {
  using Word = Expr<std::uint32_t, greatest_rank<Seed, Counter>()>;
  Builder& builder = *seed.handle.builder;
  const auto index = number >> (Words == 1 ? 2 : Words == 2 ? 1 : 0);
  const auto spread = [&](const auto& word) {
    return Word(Handle{&builder, builder.broadcast_with(word.handle.node, seed.handle.node)});
  };
  const Word low = spread(cast<std::uint32_t>(index));
  const Word none = low & 0;
  auto block = philox(std::array{low, spread(cast<std::uint32_t>(index >> 32)), none, none},
                      std::array{cast<std::uint32_t>(seed), cast<std::uint32_t>(seed >> 32)});
  const auto place = cast<std::uint32_t>(number);
  if constexpr (Words <= 2) {
    const auto in_first_half = (place & (2 / Words)) == 0;
    block[0] = where(in_first_half, block[0], block[2]);
    block[1] = where(in_first_half, block[1], block[3]);
  }
  if constexpr (Words == 1) block[0] = where((place & 1) == 0, block[0], block[1]);
  return block;
}

/// In [0, 1), from the highest bits of the first word, and for `double` of the second too. The conversion is exact.
template <class T, class Word>
constexpr auto unit_interval(const Word& high, const Word& low) {
  constexpr int digits = ir::digits_of(dtype_of<T>);
  constexpr double unit = 1.0 / static_cast<double>(std::uint64_t{1} << digits);
  if constexpr (digits <= 32) {
    return cast<T>(cast<float>(cast<std::int32_t>(high >> (32 - digits))) * unit);
  } else {
    return cast<T>(cast<std::int64_t>((cast<std::uint64_t>(high) << 32 | cast<std::uint64_t>(low)) >> (64 - digits))) *
           unit;
  }
}

struct Uniform {
  template <class T, class Seed, class Counter>
  static constexpr auto draw(const Seed& seed, const Counter& number) {
    const auto words = random_words < sizeof(T) == 8 ? 2 : 1 > (seed, number);
    return unit_interval<T>(words[0], words[1]);
  }
};

/// The transform of Box and Muller.
struct Normal {
  template <class T, class Seed, class Counter>
  static constexpr auto draw(const Seed& seed, const Counter& number) {
    using Real = Working<T>;
    constexpr int each = sizeof(T) == 8 ? 2 : 1;
    const auto words = random_words<2 * each>(seed, number);
    const KeepOrder scope(seed.handle);
    // The logarithm's argument is never 0, and an approximate logarithm may be just above 0 at 1.
    const auto radius = sqrt(maximum(-2 * log(1 - unit_interval<Real>(words[0], words[1])), 0));
    return cast<T>(radius * cos(6.283185307179586 * (unit_interval<Real>(words[each], words[3]) - 0.5)));
  }
};

/// Braces around host integers suit both `Bound` and `Extent`. An overload that takes its seed as this loses that tie.
struct HostSeed {
  template <class Integer>
    requires std::is_integral_v<Integer>
  constexpr HostSeed(Integer seed) : bits(static_cast<std::uint64_t>(seed)) {}

  std::uint64_t bits;
};

template <class X>
constexpr auto as_u64(Builder& builder, const X& x) {
  return cast<std::uint64_t>(as_array<typename CommonElement<X>::type>(builder, x));
}

template <class Distribution, class T>
struct RandomAt {
  template <class Seed, class Counter>
  static constexpr auto trace(const Seed& seed, const Counter& number) {
    constexpr Mistake mistake = !is_element<T> || !is_float(dtype_of<T>)          ? Mistake::needs_float
                                : holds_integers<Seed> && holds_integers<Counter> ? Mistake::none
                                                                                  : Mistake::needs_integer;
    Builder& builder = detail::builder_of(seed, number);
    if constexpr (mistake != Mistake::none) {
      return refused<mistake, T, greatest_rank<Seed, Counter>()>(builder);
    } else {
      return Distribution::template draw<T>(as_u64(builder, seed), as_u64(builder, number));
    }
  }
};

template <class Distribution, class T>
struct RandomArray {
  template <int Rank, class Seed>
  static constexpr auto over(Builder& builder, const Seed& seed, const PerAxis& shape) {
    if constexpr (Rank > max_rank || rank_of<Seed> != 0) {
      return refused<(Rank > max_rank ? Mistake::bad_rank : Mistake::bad_seed), T, Rank>(builder);
    } else {
      const auto index = [&](NodeId node) { return wrap<decltype(std::int64_t{Rank}), 0>(builder, node); };
      return tabulated<Rank>(builder, shape, [&](const PerAxis& position) {
        auto number = index(Rank > 0 ? position.nodes[0] : index_node(builder, 0));
        for (int axis = 1; axis < Rank; ++axis)
          number = number * index(shape.nodes[axis]) + index(position.nodes[axis]);
        return RandomAt<Distribution, T>::trace(seed, number);
      });
    }
  }

  template <class Seed, class... X>
  static constexpr auto trace(const Seed& seed, const X&... extents) {
    Builder& builder = *seed.handle.builder;
    return over<sizeof...(X)>(builder, seed,
                              shape_from(builder, std::array<HostNumber<std::int64_t>, sizeof...(X)>{extents...}));
  }

  /// An inline expression if nothing is traced.
  template <class Seed, class Entry, std::size_t Rank>
  static constexpr auto make(const Seed& seed, const std::array<Entry, Rank>& shape) {
    if constexpr (IsTraced<Seed>) {
      return over<Rank>(*seed.handle.builder, seed, shape_from(*seed.handle.builder, shape));
    } else if constexpr (std::is_same_v<Entry, std::int64_t>) {
      return lazy_with_shape<RandomArray>(shape, seed);
    } else if constexpr (!Number<Seed>) {
      return refused<Mistake::tensor_in_kernel, T, Rank>(builder_of_shape(to_bounds<Entry, Rank>(shape.data())));
    } else {
      Builder& builder = builder_of_shape(to_bounds<Entry, Rank>(shape.data()));
      return over<Rank>(builder, seed, shape_from(builder, shape));
    }
  }
};

}  // namespace detail

#define ACCY_DISTRIBUTION(name, Distribution)                                                                       \
  template <class T, std::size_t Rank>                                                                              \
  constexpr auto name(detail::HostSeed seed, const detail::Bound(&shape)[Rank]) {                                   \
    return detail::RandomArray<detail::Distribution, T>::make(seed.bits,                                            \
                                                              detail::to_bounds<detail::Bound, Rank>(shape));       \
  }                                                                                                                 \
  template <class T, detail::IsTraced Seed, std::size_t Rank>                                                       \
  constexpr auto name(const Seed& seed, const detail::Bound(&shape)[Rank]) {                                        \
    return detail::RandomArray<detail::Distribution, T>::make(seed, detail::to_bounds<detail::Bound, Rank>(shape)); \
  }                                                                                                                 \
  template <class T, class Seed, std::size_t Rank>                                                                  \
    requires(!detail::IsTraced<Seed>)                                                                               \
  constexpr auto name(const Seed& seed, const Extent(&shape)[Rank]) {                                               \
    return detail::RandomArray<detail::Distribution, T>::make(seed, detail::to_shape(shape));                       \
  }                                                                                                                 \
  template <class T, class Seed, class Entry = std::int64_t, std::size_t Rank = 0>                                  \
  constexpr auto name(const Seed& seed, const std::array<Entry, Rank>& shape) {                                     \
    return detail::RandomArray<detail::Distribution, T>::make(seed, shape);                                         \
  }                                                                                                                 \
  template <class T, class Seed, class Counter>                                                                     \
    requires detail::Operands<Seed, Counter>                                                                        \
  constexpr auto name##_at(const Seed& seed, const Counter& counter) {                                              \
    return detail::perform<detail::RandomAt<detail::Distribution, T>>(seed, counter);                               \
  }
/// `random_uniform<T>(seed, shape)` is in [0, 1), with the same bits on every device. `random_uniform_at<T>(seed, i)`
/// is its element `i` in row-major order.
ACCY_DISTRIBUTION(random_uniform, Uniform)
/// The same for a mean of 0 and a variance of 1. Every value is finite.
ACCY_DISTRIBUTION(random_normal, Normal)
#undef ACCY_DISTRIBUTION

}  // namespace accy
