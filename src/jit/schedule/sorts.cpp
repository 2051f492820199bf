// Gives short rows to a sorting network, and long ones to radix passes from the lowest digit up. A pass counts the
// digits of each piece, scans the counts and moves the keys, in three launches, so no group waits for another.
#include "jit/schedule/sorts.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "jit/schedule/axes.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/schedule/scatters.hpp"
#include "jit/schedule/split.hpp"

namespace accy::jit {
namespace {

using ir::Op;

/// On cores, a network beats radix passes up to the first length always, and up to the second if it fills its lanes.
constexpr int network_for_one_row = 64;
constexpr int network_for_many_rows = 2048;
constexpr int longest_network_in_groups = 4096;
constexpr std::int64_t fewest_keys_in_task = 16'384;
/// A piece's digits are counted in 32 bits.
constexpr std::int64_t longest_piece = std::int64_t{1} << 30U;

/// An unsigned integer of at least 32 bits, of which as many as the key has give its rank. The two zeros get the same
/// rank, and so do all NaNs.
TermId rank_of(Terms& terms, TermId key, bool descending) {
  const DType type = terms[key].dtype;
  const DType same_width = integer_dtype(size_of(type), false);
  const DType wide = size_of(type) == 8 ? DType::u64 : DType::u32;
  const auto number = [&](Bits bits) { return terms.constant(wide, bits); };
  const auto apply = [&](Op op, TermId a, TermId b) { return terms.compute(op, wide, {a, b}); };
  const auto if_less = [&](TermId a, TermId b, TermId then, TermId otherwise) {
    return terms.compute(Op::where, wide, {terms.compute(Op::less, DType::boolean, {a, b}), then, otherwise});
  };
  const Bits sign = Bits{1} << (8U * size_of(type) - 1);
  const Bits ones = sign | (sign - 1);

  TermId rank = type == same_width ? key : terms.compute(Op::bit_cast, same_width, {key});
  rank = terms.compute(Op::cast, wide, {rank});
  if (is_float(type)) {
    const TermId magnitude = apply(Op::bit_and, rank, number(sign - 1));
    const TermId of_number = if_less(rank, number(sign), apply(Op::add, number(sign), magnitude),
                                     apply(Op::subtract, number(sign), magnitude));
    rank =
        if_less(number(float_bits(type, std::numeric_limits<double>::infinity())), magnitude, number(ones), of_number);
  } else if (is_signed(type)) {
    rank = apply(Op::bit_xor, rank, number(sign));
  }
  return descending ? apply(Op::bit_xor, rank, number(ones)) : rank;
}

class SortScheduler {
 public:
  SortScheduler(const Stage& stage, Sequence& sequence)
      : sequence_(sequence),
        context_(sequence.context),
        profile_(context_.profile),
        order_(order_axes(stage, context_.fit)),
        flat_(flatten(stage, {}, order_.rows, order_.columns, context_.fit)),
        sort_(flat_[flat_.find(TermKind::sort)]),
        key_type_(flat_[sort_.operands[0]].dtype),
        rows_(flat_.axes[row_axis].extent),
        columns_(flat_.axes[column_axis].extent),
        general_(context_.fit == Fit::any_layout),
        in_groups_(profile_.supports(Feature::workgroups)),
        with_places_(reads_places(flat_)),
        place_type_(general_ || columns_.value > longest_piece ? DType::i64 : DType::i32) {}

  void run() {
    if (!general_ && rows_.value * columns_.value == 0) return;
    const std::optional<Launch> network = general_     ? std::nullopt
                                          : in_groups_ ? network_in_groups()
                                                       : network_on_cores();
    network ? sequence_.add(*network) : radix();
  }

 private:
  /// Where a pass leaves its results.
  struct Buffers {
    Layout keys;
    std::optional<Layout> places;
  };

  struct Part : RowsPart {
    Part(const SortScheduler& scheduler, bool reduced)
        : RowsPart(scheduler.flat_, scheduler.context_.fit, scheduler.columns_, reduced, {1}) {
      terms.stage().reach = scheduler.flat_.reach;
    }
    Place at(const Layout& layout) { return piece_place(layout, along[column_axis]); }
  };

  /// Adds a sort of `key`, and gives its two results.
  static std::array<TermId, 2> add_sort(Terms& terms, TermId key, TermId by, TermId place, DType place_type) {
    const DType type = terms[key].dtype;
    const TermId sort = terms.add({.kind = TermKind::sort, .dtype = type, .operands = {key, by, place}});
    return {terms.project(sort, 0, type), terms.project(sort, 1, place_type)};
  }

  /// Makes the stores of the whole stage.
  void consume(Part& part, const std::array<TermId, 2>& results) const {
    for (const TermId projection : flat_.projections(flat_.find(TermKind::sort))) {
      const Term& term = flat_[projection];
      part.copier.replace(projection, part.terms.compute(Op::cast, term.dtype, {results[term.payload]}));
    }
    for (const Store& store : flat_.stores) part.copier.copy(store);
  }

  [[nodiscard]] Launch network(Schedule schedule, Size rows_per_group) const {
    Part part(*this, true);
    const TermId key = part.copier.copy(sort_.operands[0]);
    consume(part, add_sort(part.terms, key, rank_of(part.terms, key, sort_.payload != 0), no_term, DType::i32));
    Launch launch{prune(part.terms.stage()), std::move(schedule)};
    set_rows_per_group(launch, rows_per_group);
    return launch;
  }

  [[nodiscard]] std::optional<Launch> network_on_cores() const {
    const int lanes = std::max(profile_.vector_bytes / 8, 2) * (size_of(key_type_) <= 4 ? 2 : 1);
    if (columns_.value > (rows_.value >= lanes ? network_for_many_rows : network_for_one_row)) return std::nullopt;
    const std::int64_t tasks =
        std::clamp<std::int64_t>(rows_.value * columns_.value * 8 / fewest_keys_in_task, 1,
                                 std::int64_t{profile_.compute_units} * context_.tuning.waves_or(4));
    return network({.skeleton = Skeleton::cpu_network, .lanes = lanes, .tile = network_for_many_rows, .across = true},
                   {round_up(divide_up(rows_.value, tasks), lanes), false});
  }

  /// `tile` is the length to which rows are padded.
  [[nodiscard]] std::optional<Launch> network_in_groups() const {
    if (columns_.value > longest_network_in_groups) return std::nullopt;
    const int length = power_above(std::max<std::int64_t>(columns_.value, 2), longest_network_in_groups);
    const int threads = std::max(length / network_keys, tuned_or(context_.tuning.threads, 256, 128));
    const int keys = threads * network_keys;
    const int key_bytes = size_of(key_type_);
    const std::int64_t bytes = std::int64_t{keys + threads} * (std::max(key_bytes, 4) + 4 + key_bytes);
    if (threads > profile_.limits.threads_per_group || bytes > profile_.limits.shared_bytes) return std::nullopt;
    return network(
        {.skeleton = Skeleton::gpu_network, .threads = threads, .tile = length, .across = order_.rows_are_innermost},
        {keys / length});
  }

  /// As many as the registers and the shared memory hold, if such tiles still fill the device and the rows.
  [[nodiscard]] int keys_per_thread(const Schedule& schedule) const {
    const std::int64_t threads = schedule.threads;
    const int entry = size_of(key_type_) + (with_places_ ? size_of(place_type_) : 0);
    // Atomics keep more registers waiting for their results.
    const int words = schedule.radix.meets ? 32 : 24;
    // On an emulated device a long tile costs seconds to compile, and gains nothing.
    const int most = general_ || profile_.emulated ? 4 : entry <= 4 ? words : entry <= 8 ? words / 2 : 8;
    const std::int64_t tile = std::min(rows_.value * columns_.value / 2 / profile_.compute_units, columns_.value / 4);
    const int usual = std::min(std::max(power_below(tile / threads, 32), 8), most);
    const std::int64_t room = (profile_.limits.shared_bytes - (11 << 10)) / (threads * entry);
    return static_cast<int>(
        std::clamp<std::int64_t>(room, 1, context_.tuning.unroll > 0 ? std::min(context_.tuning.unroll, 32) : usual));
  }

  /// Rows that may be very short get few digits, since each piece has a count for every one.
  [[nodiscard]] Launch divide_for_passes() const {
    Launch launch{{.axes = flat_.axes}, {.skeleton = Skeleton::cpu_radix, .radix = {.digits = general_ ? 16 : 256}}};
    Schedule& schedule = launch.schedule;
    std::int64_t groups = std::min(rows_.value * columns_.value / fewest_keys_in_task,
                                   std::int64_t{profile_.compute_units} * context_.tuning.waves_or(2));
    std::int64_t step = 64;
    std::int64_t longest = longest_piece;
    if (in_groups_) {
      const bool votes = profile_.supports(Feature::subgroup_ballot) && profile_.supports(Feature::subgroup_shuffle) &&
                         profile_.subgroup_size <= 32;
      schedule.skeleton = Skeleton::gpu_radix;
      schedule.subgroup = votes ? profile_.subgroup_size : 1;
      // Each subgroup, or without ballots each thread, has a counter for every digit.
      schedule.threads = power_below(profile_.limits.threads_per_group, votes ? 8 * schedule.subgroup : 32);
      if (!votes) schedule.radix.digits = 16;
      schedule.radix.meets = votes && profile_.supports(Feature::quick_subgroup_barriers);
      schedule.unroll = keys_per_thread(schedule);
      // The keys of a long tile and their ranks need more registers than a compiler would allow itself.
      if (schedule.unroll >= 16) schedule.resident_groups = 2;
      step = std::int64_t{schedule.threads} * schedule.unroll;
      schedule.ragged = general_ || columns_.value % step != 0;
      // With one tile to a group, those that run together write neighbouring keys, which the cache joins into lines.
      const bool by_tiles = context_.tuning.waves == 0 && !general_ && votes;
      groups = by_tiles ? rows_.value * divide_up(columns_.value, step)
                        : std::int64_t{profile_.compute_units} * context_.tuning.waves_or(8);
      if (const std::int64_t limit = profile_.limits.loop_iterations; limit != 0) {
        longest = step * std::max<std::int64_t>(limit / 1024, 1);
      }
    }
    const std::int64_t pieces = divide_up(groups, std::max<std::int64_t>(rows_.value, 1));
    set_rows_per_group(launch, {1});
    divide_columns(launch, std::max(pieces, divide_up(columns_.value, longest)), step, context_.fit);
    schedule.radix.pieces = schedule.pieces;
    return launch;
  }

  Layout allocate_rows(DType type) { return sequence_.temporaries.allocate(type, {Size{1}, rows_, columns_}); }

  /// Counting and moving each work the keys out, and must agree on every bit. Only exact arithmetic promises that, so
  /// other keys are stored first.
  [[nodiscard]] std::optional<Layout> store_inexact_keys(const Layout& keys) {
    Part part(*this, false);
    part.terms.store(part.at(keys), part.copier.copy(sort_.operands[0]));
    const auto is_exact = [](const Term& term) { return term.math == Math::exact || !is_float(term.dtype); };
    if (std::ranges::all_of(part.terms.stage().terms, is_exact)) return std::nullopt;
    sequence_.add(part.terms);
    return keys;
  }

  void radix() {
    const Launch division = divide_for_passes();
    const Size digits{division.schedule.radix.digits};
    const Size pieces = division.schedule.pieces;
    const int bits = std::countr_zero(static_cast<unsigned>(digits.value));
    const int passes = 8 * size_of(key_type_) / bits;
    const Layout counts = sequence_.temporaries.allocate(DType::u32, {rows_, pieces, digits});
    const Layout starts = sequence_.temporaries.allocate(place_type_, {rows_, digits, pieces});
    std::array<Buffers, 2> buffers;
    for (Buffers& each : buffers) {
      each.keys = allocate_rows(key_type_);
      if (with_places_) each.places = allocate_rows(place_type_);
    }

    std::optional<Buffers> source;
    if (const std::optional<Layout> stored = store_inexact_keys(buffers[1].keys)) source = {*stored, std::nullopt};
    for (int pass = 0; pass < passes; ++pass) {
      const Pass step{division, source, pass * bits};
      count(step, counts);
      scan(counts, starts);
      move(step, starts, pass + 1 < passes ? &buffers[pass % 2] : nullptr);
      source = buffers[pass % 2];
    }
  }

  struct Pass {
    const Launch& division;
    const std::optional<Buffers>& source;  ///< Absent while the keys are those of the stage itself.
    int shift;
  };

  TermId key_of(Part& part, const Pass& pass) const {
    return pass.source ? part.terms.load(part.at(pass.source->keys)) : part.copier.copy(sort_.operands[0]);
  }

  /// The shift is an argument, so that passes share their code. Masking it shows compilers that it is in range.
  TermId digit_of(Terms& terms, TermId key, const Pass& pass) const {
    const TermId rank = rank_of(terms, key, sort_.payload != 0);
    const DType type = terms[rank].dtype;
    const auto masked = [&](TermId term, int count) {
      return terms.compute(Op::bit_and, type, {term, terms.constant(type, count - 1)});
    };
    const TermId shift =
        masked(terms.compute(Op::cast, type, {terms.position({pass.shift, false})}), 8 * size_of(type));
    const TermId digit =
        masked(terms.compute(Op::shift_right, type, {rank, shift}), pass.division.schedule.radix.digits);
    return terms.compute(Op::cast, DType::i32, {digit});
  }

  static std::uint32_t view_of(Terms& terms, const Layout& layout) {
    return terms.place(layout, Index(layout.shape.size(), terms.position({0}))).view;
  }

  void count(const Pass& pass, const Layout& counts) {
    Part part(*this, false);
    Terms& terms = part.terms;
    const TermId position = terms.position({0}, {{digit_of(terms, key_of(part, pass), pass), {1}}});
    const Store store{.view = view_of(terms, counts),
                      .position = position,
                      .value = terms.constant(DType::u32, 1),
                      .accumulates = true,
                      .extent = counts.shape.back()};
    terms.stage().stores.push_back(store);
    const Schedule& division = pass.division.schedule;
    Launch launch{prune(terms.stage()), {}};
    set_rows_per_group(launch, division.rows_per_group);
    set_piece_length(launch, division.piece_length);
    scatter_into_slices(launch, context_.for_helper());
    sequence_.add(std::move(launch));
  }

  void scan(const Layout& counts, const Layout& starts) {
    Terms terms(context_.fit);
    const std::array shape{starts.shape[1], starts.shape[2]};
    // Nothing is counted in empty rows.
    const TermId row = terms.new_axis(general_ ? Size{columns_.value == 0 ? 0 : rows_.value, false} : rows_);
    const std::vector<TermId> at = terms.coordinates(terms.new_axis(shape[0] * shape[1], true), shape);
    const TermId count = terms.compute(Op::cast, place_type_, {terms.load(terms.place(counts, {row, at[1], at[0]}))});
    const auto add = [&](std::span<const TermId> left, std::span<const TermId> right) {
      return std::vector{terms.compute(Op::add, place_type_, {left[0], right[0]})};
    };
    const TermId before = add_scan(terms, ir::ScanKind::exclusive, {count}, {terms.constant(place_type_, 0)}, add)[0];
    terms.store(terms.place(starts, {row, at[0], at[1]}), before);
    // The counts are gathered, so on a GPU shorter steps and more groups pay.
    sequence_.add(terms, {.unroll = in_groups_ && !general_ ? 4 : 0});
  }

  /// The last pass has no `target`, and makes the stores of the stage.
  void move(const Pass& pass, const Layout& starts, const Buffers* target) {
    Part part(*this, true);
    Terms& terms = part.terms;
    const TermId key = key_of(part, pass);
    TermId place = no_term;
    if (with_places_) {
      place = pass.source && pass.source->places ? terms.load(part.at(*pass.source->places))
                                                 : terms.compute(Op::cast, place_type_, {part.along[column_axis]});
    }
    const std::array<TermId, 2> results = add_sort(terms, key, digit_of(terms, key, pass), place, place_type_);
    if (target == nullptr) {
      consume(part, results);
    } else {
      terms.store(part.at(target->keys), results[0]);
      if (target->places) terms.store(part.at(*target->places), results[1]);
    }
    const std::uint32_t view = view_of(terms, starts);
    Launch launch{prune(terms.stage()), pass.division.schedule};
    launch.schedule.radix.starts = static_cast<std::uint32_t>(launch.stage.views.size());
    launch.stage.views.push_back(terms.stage().views[view]);
    sequence_.add(std::move(launch));
  }

  Sequence& sequence_;
  const ScheduleContext& context_;
  const DeviceProfile& profile_;
  AxisOrder order_;
  Stage flat_;
  const Term& sort_;
  DType key_type_;
  Size rows_;
  Size columns_;
  bool general_;
  bool in_groups_;
  bool with_places_;
  DType place_type_;
};

}  // namespace

bool reads_places(const Stage& stage) {
  return std::ranges::any_of(stage.projections(stage.find(TermKind::sort)),
                             [&](TermId projection) { return stage[projection].payload == 1; });
}

std::vector<Launch> schedule_sort(const Stage& stage, const ScheduleContext& context, Temporaries& temporaries) {
  Sequence sequence(context, temporaries);
  SortScheduler(stage, sequence).run();
  return sequence.take();
}

}  // namespace accy::jit
