// Grows a program one operation at a time, tracking each value's shape and magnitude.
#include "jit/random/generator.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>
#include <random>
#include <utility>

#include <accy/ir/binders.hpp>
#include <accy/ir/products.hpp>

namespace accy::testing {
namespace {

using namespace detail;
using ir::Op;
using Extents = std::vector<std::int64_t>;

constexpr std::int64_t largest_input = 4;

std::int64_t count_of(const Extents& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

class Generator {
 public:
  Generator(std::uint32_t seed, Repertoire repertoire)
      : engine_(seed),
        algorithms_(repertoire == Repertoire::algorithms),
        products_(repertoire == Repertoire::products) {
    made_.dtype = pick<DType>({DType::i32, DType::i32, DType::f32, DType::f32, DType::f32, DType::f64, DType::i64,
                               DType::u8, DType::i16, DType::f16});
    most_elements_ = pick<std::int64_t>({200, 5'000, 5'000, 20'000, 150'000});
    if (algorithms_) most_elements_ = std::min<std::int64_t>(most_elements_, 3'000);
    if (products_) most_elements_ = std::min<std::int64_t>(most_elements_, 10'000);
    made_.scalars = {number(3)};
  }

  RandomCase run() {
    values_.push_back(input(random_shape(), chance(4) ? ir::BufferRole::in_out : ir::BufferRole::in));
    for (int steps = between(1, 8); steps > 0; --steps) {
      const Value value = chance(4) ? pick(values_) : values_.back();
      const int kind = between(0, 9);
      values_.push_back(algorithms_ && !value.shape.empty() && !chance(3) ? algorithm(value)
                        : products_ && !value.shape.empty() && chance(2)  ? multiplied(value)
                        : kind < 3                                        ? binary(value, partner(value))
                        : kind < 6                                        ? view(value, false)
                                                                          : reduction(value));
      if (chance(4)) store(values_.back());
    }
    store(values_.back());

    for (const auto& [statement, parameter] : results_) {
      statements_[statement].buffer = static_cast<std::uint32_t>(parameters_.size());
      parameters_.push_back(parameter);
    }
    made_.block.resize(block_size_ + 8);
    for (Bits& element : made_.block)
      element = number(between(is_unsigned(made_.dtype) ? 0 : -largest_input, largest_input));
    const ir::ScalarParameter scalars[] = {{"s", made_.dtype}};
    made_.program = jit::Program::copy_of({"random", Math::exact, parameters_, scalars, nodes_, statements_});
    return std::move(made_);
  }

 private:
  struct Value {
    ir::NodeId node;
    Extents shape;
    double bound;
  };

  int between(std::int64_t least, std::int64_t most) {
    return static_cast<int>(least + engine_() % (most - least + 1));
  }
  bool chance(int one_in) { return between(1, one_in) == 1; }
  template <class T>
  T pick(const std::vector<T>& options) {
    return options[between(0, std::ssize(options) - 1)];
  }
  [[nodiscard]] Bits number(int value) const {
    return is_float(made_.dtype) ? float_bits(made_.dtype, value) : integer_bits(made_.dtype, value);
  }
  [[nodiscard]] bool is_exact(double bound) const {
    return !is_float(made_.dtype) || bound < (is_half(made_.dtype) ? 2e3 : 1e7);
  }

  Extents random_shape() {
    Extents shape(pick<int>({0, 1, 1, 2, 2, 2, 2, 3, 3, 4}));
    std::int64_t room = most_elements_;
    for (std::int64_t& extent : shape) {
      do {
        extent = pick<int>(
            {1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 31, 32, 33, 64, 100, 128, 129, 300, 512, 1001, 4096, 9001, 70'000});
      } while (extent > room);
      room /= extent;
      if (chance(60)) extent = 0;
    }
    std::shuffle(shape.begin(), shape.end(), engine_);
    return shape;
  }

  Value add(Op op, const Extents& shape, double bound, std::initializer_list<ir::NodeId> operands,
            std::uint64_t payload = 0) {
    ir::Node node{.op = op, .dtype = made_.dtype, .rank = static_cast<std::uint8_t>(shape.size()), .payload = payload};
    std::ranges::copy(operands, node.operands);
    nodes_.push_back(node);
    return {static_cast<ir::NodeId>(nodes_.size() - 1), shape, bound};
  }

  ir::NodeId list(const Extents& numbers) {
    ir::NodeId rest = ir::no_node;
    for (std::size_t k = numbers.size(); k-- > 0;) {
      const ir::NodeId item = add(Op::literal, {}, 0, {}, numbers[k]).node;
      rest = add(Op::list, {}, 0, {item, rest}).node;
      nodes_[item].dtype = nodes_[rest].dtype = DType::i64;
    }
    return rest;
  }

  /// Outputs get memory of their own. An input sometimes lies over that of an earlier buffer.
  std::uint32_t add_buffer(const Extents& shape, ir::BufferRole role) {
    RandomBuffer buffer{shape, Extents(shape.size())};
    std::vector<std::size_t> order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    const bool plain = !chance(3);
    if (!plain) std::shuffle(order.begin(), order.end(), engine_);
    std::int64_t span = !plain && chance(5) ? 2 : 1;
    for (const std::size_t axis : order) {
      const bool backwards = !plain && chance(6) && shape[axis] > 0;
      buffer.strides[axis] = backwards ? -span : span;
      buffer.offset += backwards ? span * (shape[axis] - 1) : 0;
      span *= std::max<std::int64_t>(shape[axis], 1) + (!plain && chance(3) ? between(1, 4) : 0);
    }
    const bool overlays = role == ir::BufferRole::in && !starts_.empty() && chance(4);
    const std::int64_t start =
        overlays ? pick(starts_) + pick<int>({0, 0, 1}) : (block_size_ + 63) / 64 * 64 + pick<int>({0, 0, 0, 1, 4});
    starts_.push_back(start);
    block_size_ = std::max(block_size_, start + span);
    buffer.offset += start;
    made_.buffers.push_back(buffer);

    ir::BufferParameter parameter{"b", role, made_.dtype, static_cast<std::uint8_t>(shape.size())};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) parameter.extents[axis] = chance(5) ? shape[axis] : dyn;
    parameters_.push_back(parameter);
    bounds_.push_back(largest_input);
    return static_cast<std::uint32_t>(parameters_.size() - 1);
  }

  Value read(std::uint32_t buffer) {
    const bool is_mutable = parameters_[buffer].role != ir::BufferRole::in;
    const auto token = static_cast<std::uint32_t>(is_mutable ? statements_.size() : 0);
    return add(Op::read, made_.buffers[buffer].shape, bounds_[buffer], {}, ir::read_payload(buffer, token));
  }

  Value input(const Extents& shape, ir::BufferRole role) { return read(add_buffer(shape, role)); }

  static bool broadcasts_into(const Extents& from, const Extents& to) {
    return from.size() <= to.size() &&
           std::equal(from.rbegin(), from.rend(), to.rbegin(), [](auto a, auto b) { return a == b || a == 1; });
  }

  /// Something that broadcasts into the value's shape.
  Value partner(const Value& value) {
    if (const Value other = pick(values_); broadcasts_into(other.shape, value.shape) && !chance(3)) return other;
    if (chance(5)) return add(Op::scalar, {}, 3, {});
    Extents shape(value.shape.begin() + (chance(4) ? between(0, std::ssize(value.shape)) : 0), value.shape.end());
    for (std::int64_t& extent : shape) extent = chance(5) ? 1 : extent;
    return input(shape, chance(4) ? ir::BufferRole::in_out : ir::BufferRole::in);
  }

  Value binary(const Value& wide, const Value& other) {
    const Op op = pick<Op>({Op::add, Op::subtract, Op::multiply, Op::maximum, Op::remainder});
    const double bound = op == Op::multiply ? wide.bound * other.bound : wide.bound + other.bound;
    const bool safe = is_exact(bound) && (op != Op::remainder || !is_float(made_.dtype));
    return add(safe ? op : Op::minimum, wide.shape, safe ? bound : std::max(wide.bound, other.bound),
               {wide.node, other.node});
  }

  Value view(const Value& value, bool writable) {
    Extents shape = value.shape;
    const int rank = static_cast<int>(shape.size());
    const int kind = rank == 0 ? 0 : between(rank < 5 ? 0 : 1, 4);
    const int axis = between(0, kind == 0 ? rank : rank - 1);
    if (kind == 0) {
      shape.insert(shape.begin() + axis, 1);
      Value wider = add(Op::expand_dims, shape, value.bound, {value.node}, 1U << axis);
      if (writable || count_of(shape) * 5 > most_elements_) return wider;
      shape[axis] = 5;
      return add(Op::broadcast_to, shape, value.bound, {wider.node, list(shape)});
    }
    if (kind == 1) {
      Extents order(rank);
      std::iota(order.begin(), order.end(), 0);
      std::shuffle(order.begin(), order.end(), engine_);
      std::uint64_t payload = 0;
      for (int k = 0; k < rank; ++k) {
        shape[k] = value.shape[order[k]];
        payload |= static_cast<std::uint64_t>(order[k]) << (4 * k);
      }
      return add(Op::permute, shape, value.bound, {value.node}, payload);
    }
    if (kind == 2) return add(Op::flip, shape, value.bound, {value.node}, 1U << axis);
    if (kind == 3) {
      const Extents bounds{between(0, shape[axis] / 3), shape[axis] - between(0, shape[axis] / 3),
                           pick<int>({1, 1, 2, 3})};
      shape[axis] = (bounds[1] - bounds[0] + bounds[2] - 1) / bounds[2];
      return add(Op::slice, shape, value.bound, {value.node, list(bounds)}, axis);
    }
    if (axis + 1 < rank && !chance(3)) {
      shape[axis] *= shape[axis + 1];
      shape.erase(shape.begin() + axis + 1);
    }
    if (const std::int64_t factor = std::gcd(shape[axis], pick<int>({2, 12, 64})); rank < 5 && chance(2)) {
      shape[axis] /= factor;
      shape.insert(shape.begin() + axis + between(0, 1), factor);
    }
    return add(Op::reshape, shape, value.bound, {value.node, list(shape)});
  }

  Value reduction(const Value& value) {
    if (value.shape.empty()) return binary(value, partner(value));
    const std::size_t rank = value.shape.size();
    if (last_axes_ == 0 || last_axes_ >> rank != 0 || chance(3))
      last_axes_ = chance(2) ? 1U << (rank - 1) : between(1, (1 << rank) - 1);
    Extents kept = value.shape;
    Extents squeezed;
    double terms = 1;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const bool reduced = ((last_axes_ >> axis) & 1U) != 0;
      reduced ? void(terms *= static_cast<double>(std::exchange(kept[axis], 1))) : squeezed.push_back(kept[axis]);
    }
    Op op = terms == 0 ? Op::sum : pick<Op>({Op::sum, Op::sum, Op::max, Op::min, Op::argmax, Op::argmin});
    const bool searches = op == Op::argmax || op == Op::argmin;
    double bound = op == Op::sum ? value.bound * terms : searches ? terms : value.bound;
    if (!is_exact(bound)) std::tie(op, bound) = std::pair(Op::max, value.bound);
    Value result = add(op, kept, bound, {value.node}, last_axes_);
    if (op == Op::argmax || op == Op::argmin) {
      nodes_.back().dtype = DType::i64;
      result = add(Op::cast, kept, bound, {result.node});
    }
    if (chance(4)) store(result);
    return chance(3) ? add(Op::squeeze, squeezed, bound, {result.node}, last_axes_) : binary(value, result);
  }

  using Nodes = std::vector<ir::NodeId>;

  ir::NodeId make(Op op, DType dtype, std::initializer_list<ir::NodeId> operands, std::uint64_t payload = 0,
                  std::size_t rank = 0) {
    const ir::NodeId id = add(op, Extents(rank), 0, operands, payload).node;
    nodes_[id].dtype = dtype;
    return id;
  }
  ir::NodeId index(std::int64_t value) { return make(Op::literal, DType::i64, {}, value); }
  ir::NodeId index(Op op, ir::NodeId a, std::int64_t b) { return make(op, DType::i64, {a, index(b)}); }
  ir::NodeId variable(std::uint32_t binder, std::size_t position, DType dtype = DType::i64) {
    return make(Op::variable, dtype, {}, ir::variable_payload(binder, position));
  }
  ir::NodeId tuple(const Nodes& members) {
    ir::NodeId rest = make(Op::nothing, DType::i64, {});
    for (std::size_t k = members.size(); k-- > 0;) rest = make(Op::tuple, DType::i64, {members[k], rest});
    return rest;
  }
  ir::NodeId element(const Value& array, const Nodes& at, int rule) {
    return make(Op::element, made_.dtype, {array.node, tuple(at)}, rule);
  }
  ir::NodeId element(const Value& array, const Nodes& at) { return element(array, at, between(0, 2)); }
  /// A sum, unless it could round.
  [[nodiscard]] Op joining(double bound) const { return is_exact(bound) ? Op::add : Op::maximum; }

  Value tabulate(const Extents& shape, double bound, const std::function<ir::NodeId(Nodes)>& body) {
    const std::uint32_t binder = binders_++;
    Nodes at;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) at.push_back(variable(binder, axis));
    const ir::NodeId value = body(at);
    return add(Op::tabulate, shape, bound, {value, list(shape)}, binder);
  }

  Value stencil(const Value& value) {
    const int taps = between(1, 4);
    const int shrink = pick<int>({0, 0, 0, 2, -1});
    Extents shape = value.shape;
    for (std::int64_t& extent : shape)
      extent = extent > 3 || extent == 0 ? std::max<std::int64_t>(extent - shrink, 0) : extent;
    return tabulate(shape, value.bound * taps, [&](const Nodes& at) {
      ir::NodeId total = ir::no_node;
      for (int tap = 0; tap < taps; ++tap) {
        Nodes moved = at;
        for (ir::NodeId& along : moved) {
          if (chance(12))
            along = index(pick<Op>({Op::multiply, Op::floor_divide, Op::remainder}), along, pick<int>({-1, 2, 3}));
          if (!chance(3))
            along = index(Op::add, along, chance(40) ? std::int64_t{1} << between(31, 45) : between(shrink - 2, 2));
        }
        const ir::NodeId next = element(value, moved);
        total = tap == 0 ? next : make(joining(value.bound * taps), made_.dtype, {total, next});
      }
      return total;
    });
  }

  /// Along one axis, by a fold whose bounds may come from the point or from the data.
  Value window(const Value& value) {
    constexpr int longest = 40;
    return tabulate(value.shape, value.bound * longest, [&](Nodes at) {
      ir::NodeId& along = at[between(0, std::ssize(at) - 1)];
      const int kind = between(0, 3);
      const ir::NodeId begin = index(Op::subtract, along, between(0, 3));
      ir::NodeId end = index(Op::add, begin, pick<int>({-1, 0, 1, 3, 5, longest}));
      if (kind < 2) {
        const ir::NodeId from = kind == 0 ? along : make(Op::cast, DType::i64, {element(value, at)});
        end = make(Op::add, DType::i64, {begin, index(Op::modulo, from, 6)});
      }
      const std::uint32_t binder = binders_++;
      along = variable(binder, 1);
      const ir::NodeId next =
          make(joining(value.bound * longest), made_.dtype, {variable(binder, 0, made_.dtype), element(value, at)});
      const ir::NodeId first = make(Op::literal, made_.dtype, {}, number(0));
      return make(Op::project, made_.dtype,
                  {make(Op::fold, made_.dtype, {tuple({begin, end}), tuple({first}), tuple({next})}, binder)});
    });
  }

  /// A reduction, a scan, a sort or a scatter over a line through each point.
  Value nested(const Value& value) {
    const bool reduces = count_of(value.shape) > 500 || chance(2);
    const std::int64_t length = reduces ? pick<int>({1, 3, 33, 70}) : between(1, 5);
    const double bound = (value.bound + 1) * static_cast<double>(length + 1);
    return tabulate(value.shape, bound, [&](Nodes at) {
      const Value line = tabulate({length}, value.bound, [&](const Nodes& step) {
        ir::NodeId& along = at[between(0, std::ssize(at) - 1)];
        along = chance(2) ? step[0] : make(Op::add, DType::i64, {along, step[0]});
        return element(value, at);
      });
      if (!reduces) return element(reordered(line), {index(between(0, length - 1))});
      const Op op = is_exact(bound) ? pick<Op>({Op::sum, Op::sum, Op::min, Op::argmax}) : Op::max;
      const ir::NodeId kept = make(op, op == Op::argmax ? DType::i64 : made_.dtype, {line.node}, 1, 1);
      return make(Op::squeeze, made_.dtype, {make(Op::cast, made_.dtype, {kept}, 0, 1)}, 1);
    });
  }

  Value gather(const Value& value) {
    const int axis = between(0, std::ssize(value.shape) - 1);
    Extents shape = value.shape;
    shape[axis] = between(0, shape[axis] + 2);
    const Value places = input({shape[axis]}, ir::BufferRole::in);
    return tabulate(shape, value.bound, [&](Nodes at) {
      at[axis] = index(Op::multiply, make(Op::cast, DType::i64, {element(places, {at[axis]})}),
                       pick<std::int64_t>({1, 7, (std::int64_t{1} << 32U) + 1}));
      if (value.shape[axis] == 0 || chance(2)) return element(value, at);
      at[axis] = make(Op::abs, DType::i64, {index(Op::modulo, at[axis], value.shape[axis])});
      return element(value, at, static_cast<int>(ir::OutOfRange::fault));
    });
  }

  /// Counts the steps by which each element reaches 0.
  Value countdown(const Value& value) {
    const std::uint32_t binder = binders_++;
    const std::size_t rank = value.shape.size();
    const ir::NodeId left = variable(binder, 0);
    const ir::NodeId first =
        make(Op::modulo, DType::i64, {make(Op::cast, DType::i64, {value.node}, 0, rank), index(9)}, 0, rank);
    const ir::NodeId loop = make(Op::while_loop, DType::i64,
                                 {make(Op::less, DType::boolean, {index(0), left}), tuple({first, index(0)}),
                                  tuple({index(Op::subtract, left, 1), index(Op::add, variable(binder, 1), 1)})},
                                 binder, rank);
    return add(Op::cast, value.shape, 9, {make(Op::project, DType::i64, {loop}, 1, rank)});
  }

  Value reordered(const Value& value) {
    const std::size_t rank = value.shape.size();
    const int axis = between(0, std::ssize(value.shape) - 1);
    const auto length = static_cast<double>(value.shape[axis]);
    const int kind = between(0, 4);
    if (kind == 0) return add(Op::sort, value.shape, value.bound, {value.node}, ir::sort_payload(axis, chance(2)));
    if (kind == 1 && is_exact(length))
      return add(Op::cast, value.shape, length,
                 {make(Op::argsort, DType::i64, {value.node}, ir::sort_payload(axis, chance(2)), rank)});
    if (const double bound = value.bound * static_cast<double>(value.shape[0] + 1); kind == 2 && is_exact(bound)) {
      const ir::NodeId places =
          make(Op::remainder, DType::i64, {make(Op::cast, DType::i64, {value.node}, 0, rank), index(value.shape[0])}, 0,
               rank);
      return add(Op::scatter_add, value.shape, bound, {value.node, places, value.node});
    }
    const std::uint32_t binder = binders_++;
    const auto scan_kind = static_cast<ir::ScanKind>(between(0, 2));
    const ir::NodeId left = variable(binder, 0, made_.dtype);
    const ir::NodeId right = variable(binder, 1, made_.dtype);
    const ir::NodeId zero = make(Op::literal, made_.dtype, {}, number(0));
    // Taking the latest value that is not 0 does not commute.
    const bool sums = is_exact(value.bound * length) && chance(2);
    const ir::NodeId joined =
        sums ? make(Op::add, made_.dtype, {left, right})
             : make(Op::where, made_.dtype, {make(Op::equal, DType::boolean, {right, zero}), left, right});
    const ir::NodeId scan = make(Op::scan, made_.dtype, {tuple({value.node}), tuple({zero}), tuple({joined})},
                                 ir::scan_payload(binder, axis, scan_kind), rank);
    Extents shape = value.shape;
    if (scan_kind == ir::ScanKind::total) shape[axis] = 1;
    return add(Op::project, shape, value.bound * (sums ? length : 1), {scan});
  }

  Value algorithm(const Value& value) {
    switch (between(0, 10)) {
      case 0: return window(value);
      case 1: return nested(value);
      case 2: return gather(value);
      case 3: return countdown(value);
      case 4: return add(Op::materialize, value.shape, value.bound, {value.node});
      case 5:
      case 6:
      case 7: return reordered(value);
      default: return stencil(value);
    }
  }

  /// An extent by which something of so many elements may grow.
  std::int64_t further_extent(std::int64_t elements) {
    const std::int64_t extent = pick<int>({1, 2, 3, 8, 16, 17, 33, 64, 70, 129, 300});
    return extent * elements <= 4 * most_elements_ ? extent : between(1, 2);
  }

  /// An input, or a cheap function of one.
  Value factor(const Extents& shape) {
    const Value value = input(shape, chance(6) ? ir::BufferRole::in_out : ir::BufferRole::in);
    return chance(4) ? binary(value, partner(value)) : value;
  }

  /// Each axis of the value is summed, shared with a new factor, or its own. That factor may bring one more.
  Value contraction(const Value& value) {
    Extents extents = value.shape;  // Of each label.
    Extents kept;
    Extents theirs;
    double terms = 1;
    for (std::int64_t label = 0; label < std::ssize(extents); ++label) {
      const int role = between(0, 4);
      role < 2 ? void(terms *= static_cast<double>(extents[label])) : kept.push_back(label);
      if (role < 3 && !chance(12)) theirs.push_back(label);
    }
    const auto shape_of = [&](Extents labels) {
      for (std::int64_t& label : labels) label = extents[label];
      return labels;
    };
    if (extents.size() < 5 && !chance(5)) {
      const std::int64_t extent = further_extent(std::max(count_of(shape_of(kept)), count_of(shape_of(theirs))));
      for (Extents* labels : {&kept, &theirs}) labels->push_back(std::ssize(extents));
      extents.push_back(extent);
    }
    for (Extents* labels : {&kept, &theirs}) std::shuffle(labels->begin(), labels->end(), engine_);
    const Value other = factor(shape_of(theirs));
    const double bound = value.bound * other.bound * terms;
    if (!is_exact(bound)) return value;

    const Extents shape = shape_of(kept);
    std::uint64_t payload = 0;
    const auto label_axis = [&](int operand, int axis, std::int64_t label) {
      if (std::ranges::count(kept, label) == 0) kept.push_back(label);
      payload |= ir::label_payload(operand, axis, static_cast<int>(std::ranges::find(kept, label) - kept.begin()));
    };
    for (int axis = 0; axis < std::ssize(value.shape); ++axis) label_axis(0, axis, axis);
    for (int axis = 0; axis < std::ssize(theirs); ++axis) label_axis(1, axis, theirs[axis]);
    return add(Op::einsum, shape, bound, {value.node, other.node}, payload);
  }

  /// The scores lie so far apart that each weight is 0 or 1. The mean of the values that is left is then made whole
  /// by a rounding whose steps no simple fraction comes near.
  Value attention(const Value& queries) {
    const auto rank = static_cast<int>(queries.shape.size());
    Extents shape = queries.shape;
    const std::int64_t rows = count_of({shape.begin(), shape.end() - 1});
    for (std::int64_t& extent : std::span(shape).first(rank - 2)) extent = chance(3) ? 1 : extent;
    shape[rank - 2] = 1;
    shape[rank - 2] = chance(30) ? 0 : further_extent(std::max(rows, count_of(shape)) / 4);
    const Value keys = factor(shape);
    shape.back() = 1;
    shape.back() = further_extent(std::max(rows, count_of(shape)));
    const Value values = factor(shape);
    if (queries.bound * keys.bound * static_cast<double>(keys.shape.back()) > 1e6 || !is_exact(values.bound * 300))
      return queries;

    const DType working = is_half(made_.dtype) ? DType::f32 : made_.dtype;
    const auto real = [&](double value) { return make(Op::literal, working, {}, float_bits(working, value)); };
    ir::NodeId scores =
        make(Op::scores, working, {queries.node, keys.node}, ir::MatrixLabels(rank, rank, true).payload, rank);
    scores = make(Op::multiply, working, {scores, real(256)}, 0, rank);
    if (chance(2)) {
      const Value mask = factor({chance(2) ? 1 : queries.shape[rank - 2], chance(4) ? 1 : shape[rank - 2]});
      scores = make(Op::where, working, {make(Op::cast, DType::boolean, {mask.node}, 0, 2), scores, real(-HUGE_VAL)}, 0,
                    rank);
    }
    std::copy(queries.shape.begin(), queries.shape.end() - 1, shape.begin());
    const Value mean = add(Op::attend, shape, 0, {scores, values.node}, ir::attend_payload(chance(2), false));
    const ir::NodeId spread =
        make(Op::fma, working, {make(Op::cast, working, {mean.node}, 0, rank), real(2), real(std::numbers::phi - 1)}, 0,
             rank);
    return add(Op::cast, shape, 2 * values.bound + 1, {make(Op::floor, working, {spread}, 0, rank)});
  }

  Value multiplied(const Value& value) {
    return is_float(made_.dtype) && value.shape.size() >= 2 && chance(2) ? attention(value) : contraction(value);
  }

  void store(Value value) {
    std::vector<std::uint32_t> mutable_buffers;
    for (std::uint32_t k = 0; k < parameters_.size(); ++k) {
      if (parameters_[k].role == ir::BufferRole::in_out) mutable_buffers.push_back(k);
    }
    if (mutable_buffers.empty() || chance(4)) {
      const bool returned = chance(2);
      if (returned)
        results_.emplace_back(statements_.size(), ir::BufferParameter{"r", ir::BufferRole::result, made_.dtype,
                                                                      static_cast<std::uint8_t>(value.shape.size())});
      statements_.push_back(
          {.buffer = returned ? 0 : add_buffer(value.shape, ir::BufferRole::out), .value = value.node});
      return;
    }
    const std::uint32_t buffer = pick(mutable_buffers);
    Value target = read(buffer);
    const bool whole = broadcasts_into(value.shape, target.shape) && !chance(4);
    if (!whole) target = view(target, true);
    if (!broadcasts_into(value.shape, target.shape)) value = binary(target, partner(target));
    statements_.push_back({.buffer = buffer, .target = whole ? ir::no_node : target.node, .value = value.node});
    bounds_[buffer] = std::max(bounds_[buffer], value.bound);
    values_.insert(values_.begin(), read(buffer));
  }

  std::mt19937 engine_;
  bool algorithms_;
  bool products_;
  std::uint32_t binders_ = 0;
  RandomCase made_;
  std::int64_t most_elements_ = 0;
  std::int64_t block_size_ = 0;
  std::uint64_t last_axes_ = 0;
  Extents starts_;
  std::vector<Value> values_;
  std::vector<double> bounds_;
  std::vector<ir::Node> nodes_;
  std::vector<ir::Statement> statements_;
  std::vector<ir::BufferParameter> parameters_;
  std::vector<std::pair<std::size_t, ir::BufferParameter>> results_;
};

}  // namespace

RandomCase random_case(std::uint32_t seed, Repertoire repertoire) { return Generator(seed, repertoire).run(); }

}  // namespace accy::testing
