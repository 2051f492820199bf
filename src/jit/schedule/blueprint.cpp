// Moves the run-time values of a launch into argument words, and serialises what is left.
#include "jit/schedule/blueprint.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "jit/kir/kernel.hpp"

namespace accy::jit {
namespace {

class KeyWriter {
 public:
  template <class... Parts>
  void operator()(const Parts&... parts) {
    (write(parts), ...);
  }
  std::string take() { return std::move(key_); }

 private:
  void write(Size size) { (*this)(size.value, size.fixed); }
  void write(const Interior& interior) { (*this)(interior.begin, interior.end, interior.rows); }
  template <std::size_t Count>
  void write(const std::array<Size, Count>& sizes) {
    for (const Size size : sizes) write(size);
  }

  /// Seven bits to a byte, so that no number's bytes are the start of another's.
  template <class Number>
  void write(Number number) {
    auto bits = static_cast<std::uint64_t>(number);
    for (; bits >= 128; bits >>= 7U) key_ += static_cast<char>(bits | 128U);
    key_ += static_cast<char>(bits);
  }

  std::string key_;
};

void write_code(KeyWriter& write, const kir::Kernel& kernel) {
  write(kernel.argument_words, kernel.memories.size());
  for (const kir::Memory& m : kernel.memories) write(m.space, m.element, m.word, m.count, m.read_only);
  for (const kir::Instruction& i : kernel.code) {
    write(i.kind, i.op, i.math, i.unchecked, i.streaming, i.type.element, i.type.lanes, i.memory, i.payload,
          i.operands.size(), i.selection.size());
    for (const std::uint8_t lane : i.selection) write(lane);
    for (const kir::ValueId operand : i.operands) write(operand);
  }
}

}  // namespace

std::string Blueprint::key() const {
  KeyWriter write;
  const Schedule& s = schedule;
  write(s.skeleton, s.threads, s.team, s.lanes, s.unroll, s.tile, s.subgroup, s.resident_groups, s.across, s.resident,
        s.ragged, s.compensated, s.narrow, s.peeled, s.buffered, s.prefetch, s.backwards, s.rows_per_group,
        s.row_blocks, s.piece_length, s.pieces, s.lag, row_blocks_divisor, pieces_divisor, s.transposed.size(),
        stage.terms.size(), stage.views.size());
  for (const TermId load : s.transposed) write(load);
  write(s.fetched.size(), s.fetched_stores.size(), s.fetches_ends);
  for (const TermId load : s.fetched) write(load);
  for (const std::uint32_t store : s.fetched_stores) write(store);
  write(s.depth, s.streams, s.planes, s.tile_room, s.ledger.has_value(), s.interior.has_value(), s.tiles.size(),
        fault_word);
  if (s.interior) write(*s.interior);
  write(s.load_runs.size());
  for (const LoadRun& run : s.load_runs) {
    write(run.interior, run.loads.size());
    for (const TermId load : run.loads) write(load);
  }
  for (const Tile& t : s.tiles) write(t.reader, t.pitch, t.extent, t.size, t.shift, t.interior, t.store_count);
  write(s.scatter.route, s.scatter.to_target, s.scatter.to_bins, s.scatter.copies, s.scatter.counts, s.scatter.runs,
        s.radix.digits, s.radix.meets, s.radix.starts, s.radix.pieces);
  if (s.product) std::apply(write, s.product->key());
  if (s.library) std::apply(write, std::tuple_cat(std::tie(s.library->library->version), s.library->product.key()));
  if (s.ledger) write(s.ledger->view, s.ledger->record_words, s.ledger->pitch, s.ledger->patience, s.ledger->lead);
  for (const Axis& axis : stage.axes) write(axis.extent, axis.reduced);
  for (const Term& t : stage.terms) {
    write(t.kind, t.op, t.dtype, t.math, t.operands[0] + 1, t.operands[1] + 1, t.operands[2] + 1, t.payload, t.amount,
          t.alignment, t.uniform, t.summands.size(), t.inputs.size(), t.level, t.unroll);
    for (const TermId input : t.inputs) write(input);
    for (const Summand& summand : t.summands) write(summand.atom, summand.factor);
  }
  for (const View& view : stage.views) write(view.dtype, view.read_only, view.tile_elements);
  for (const Store& store : stage.stores)
    write(store.view, store.position, store.value, store.alignment, store.streaming, store.interior, store.guard + 1,
          store.extent);
  write(stage.loop_limit);
  if (thread_code) write_code(write, *thread_code);
  return write.take();
}

std::uint64_t encode_divisor(std::int64_t divisor, bool narrow) {
  const auto value = static_cast<std::uint64_t>(divisor);
  if (!narrow) return value;
  const std::uint64_t shift = 31 + std::bit_width(value - 1);
  return ((std::uint64_t{1} << shift) / value + 1) | shift << 32U;
}

std::pair<Blueprint, Invocation> abstract(Launch launch, std::uint32_t first_scalar) {
  Invocation call{.groups = launch.groups(), .brief = launch.schedule.brief};
  Blueprint blueprint{std::move(launch.stage), std::move(launch.schedule)};
  Stage& stage = blueprint.stage;
  Schedule& schedule = blueprint.schedule;

  const auto add_word = [&](std::uint64_t bits) {
    call.words.push_back(bits);
    return static_cast<std::uint32_t>(call.words.size() - 1);
  };
  const auto pass = [&](Size& size) {
    if (!size.fixed) size.value = add_word(size.value);
  };
  const auto pass_divisor = [&](Size& size) {
    if (!size.fixed) size.value = add_word(encode_divisor(size.value, schedule.narrow));
  };

  for (View& view : stage.views) {
    call.patches.push_back({add_word(view.offset), view.origin});
    view = {.dtype = view.dtype, .read_only = view.read_only, .tile_elements = view.tile_elements};
  }
  // The reads of a window step by one stride. Code for any layout, which may not rely on that, is never narrow.
  const bool shares_strides = schedule.narrow && (schedule.interior || stage.has(TermKind::bounded));
  std::map<std::int64_t, Size> strides;
  const auto pass_stride = [&](Size& size) {
    if (size.fixed || !shares_strides) return pass(size);
    const auto [entry, is_new] = strides.try_emplace(size.value, size);
    if (is_new) pass(entry->second);
    size = entry->second;
  };
  for (Term& term : stage.terms) {
    if (term.kind == TermKind::scalar) {
      call.patches.push_back({add_word(0), first_scalar + static_cast<std::uint32_t>(term.payload)});
      term.payload = call.patches.back().word;
    }
    term.kind == TermKind::quotient ? pass_divisor(term.amount) : pass(term.amount);
    for (Summand& summand : term.summands) pass_stride(summand.factor);
    term.trips = 0;
  }
  for (Store& store : stage.stores) pass(store.extent);
  const auto pass_all = [&](auto&... arrays) { (std::ranges::for_each(arrays, pass), ...); };
  if (schedule.interior) pass_all(schedule.interior->begin, schedule.interior->end);
  for (Tile& tile : schedule.tiles)
    pass_all(tile.extent, tile.size, tile.shift, tile.interior.begin, tile.interior.end);
  if (stage.may_fault()) {
    blueprint.fault_word = add_word(0);
    call.patches.push_back({blueprint.fault_word, first_scalar - 1});
    if (stage.loop_limit != 0) add_word(2);
  }
  pass(schedule.radix.pieces);
  if (schedule.product) {
    Product& product = *schedule.product;
    product.splits_divisor = product.splits;
    pass_divisor(product.splits_divisor);
    if (stage.axes.size() > feature_axis) pass(stage.axes[feature_axis].extent);
    for (Size* size : {&product.run_length, &product.period, &product.groups, &product.tiles, &product.splits,
                       &product.split_length, &stage.axes[depth_axis].extent})
      pass(*size);
  }

  // The outermost of batch, row block and piece is what is left of the group's number, and needs no count.
  Size& batches = stage.axes[batch_axis].extent;
  Size& inner = schedule.across ? schedule.row_blocks : schedule.pieces;
  Size& outer = schedule.across ? schedule.pieces : schedule.row_blocks;
  const bool drops_count = batches == Size{1} && !schedule.product;
  if (drops_count && outer != Size{1}) {
    outer = {0};
  } else if (drops_count && inner != Size{1}) {
    inner = {0};
  }
  if (schedule.planes == 1) batches = {0};
  pass(batches);
  stage.axes[piece_axis].extent = {0};
  stage.reach = 0;

  blueprint.row_blocks_divisor = schedule.row_blocks;
  blueprint.pieces_divisor = schedule.pieces;
  pass_divisor(blueprint.row_blocks_divisor);
  pass_divisor(blueprint.pieces_divisor);
  for (Size* size : {&stage.axes[row_axis].extent, &stage.axes[column_axis].extent, &schedule.rows_per_group,
                     &schedule.row_blocks, &schedule.piece_length, &schedule.pieces, &schedule.lag}) {
    pass(*size);
  }
  return {std::move(blueprint), std::move(call)};
}

}  // namespace accy::jit
