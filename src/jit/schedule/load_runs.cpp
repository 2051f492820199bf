// Sorts the accesses of a step by the line that they lie on, and by their distance from the step's first column.
#include "jit/schedule/load_runs.hpp"

#include <map>

#include "jit/schedule/devices.hpp"

namespace accy::jit {
namespace {

struct Cell {
  std::uint64_t view = 0;
  std::vector<std::pair<TermId, std::int64_t>> line;  ///< The summands that do not change along the columns.
  std::int64_t shift = 0;

  friend auto operator<=>(const Cell&, const Cell&) = default;
};

/// How far an atom lies from the column, if that is constant.
std::optional<std::int64_t> shift_of(const Stage& stage, TermId atom) {
  if (stage[atom].kind == TermKind::variable) return 0;
  const TermId inner = stage.seen_through(atom);
  if (inner == no_term || stage[inner].summands.size() != 1 || stage.factor(inner, column_axis) != Size{1})
    return std::nullopt;
  return stage[inner].amount.value;
}

/// Nothing unless the position is contiguous along the columns, and aligned at each multiple of `lanes` of them.
std::optional<Cell> cell_of(const Stage& stage, std::uint64_t view, TermId position, int lanes) {
  if (stage.views[view].alignment < lanes * size_of(stage.views[view].dtype)) return std::nullopt;
  Cell cell{view, {}, stage[position].amount.value};
  int moves = 0;
  for (const auto& [atom, factor] : stage[position].summands) {
    if (has_axis(stage[atom].axes, column_axis)) {
      const std::optional<std::int64_t> shift = shift_of(stage, atom);
      if (!shift || factor != Size{1}) return std::nullopt;
      cell.shift += *shift;
      ++moves;
    } else {
      if (factor.value % lanes != 0) return std::nullopt;
      cell.line.emplace_back(atom, factor.value);
    }
  }
  return moves == 1 ? std::optional(std::move(cell)) : std::nullopt;
}

std::optional<Cell> cell_of(const Stage& stage, const Term& load, int lanes) {
  return load.operands[1] == no_term ? cell_of(stage, load.payload, load.operands[0], lanes) : std::nullopt;
}

/// The loads along the columns that the stores of the interior need, or that the others do.
std::vector<TermId> loads_of(const Stage& stage, bool interior) {
  std::vector<bool> needed(stage.terms.size());
  for (const Store& store : stage.stores) {
    if (store.interior == interior) needed[store.value] = true;
  }
  std::vector<TermId> loads;
  for (auto id = static_cast<TermId>(stage.terms.size()); id-- > 0;) {
    if (!needed[id]) continue;
    stage[id].for_each_input([&](TermId input) { needed[input] = true; });
    if (stage[id].kind == TermKind::load && has_axis(stage[id].axes, column_axis)) loads.push_back(id);
  }
  return loads;
}

}  // namespace

bool suits_vectors(const Stage& stage, int lanes) {
  const auto is_vector = [&](const Store& store) {
    const std::optional<Cell> cell = cell_of(stage, store.view, store.position, lanes);
    return cell && cell->shift == 0;
  };
  const auto is_in_vectors = [&](TermId load) { return cell_of(stage, stage[load], lanes).has_value(); };
  return stage.axes[column_axis].extent.value % lanes == 0 && !stage.has(TermKind::loop) &&
         std::ranges::all_of(stage.stores, is_vector) &&
         std::ranges::all_of(loads_of(stage, stage.stores.back().interior), is_in_vectors);
}

std::vector<LoadRun> find_load_runs(Stage& stage, int lanes) {
  std::vector<LoadRun> runs;
  for (const bool interior : {false, true}) {
    std::map<Cell, TermId> cells;
    for (const TermId load : loads_of(stage, interior)) {
      if (auto cell = cell_of(stage, stage[load], lanes)) cells.emplace(std::move(*cell), load);
    }
    while (!cells.empty()) {
      Cell next = cells.begin()->first;
      const int room = power_dividing(next.shift, lanes);
      LoadRun run{.interior = interior};
      for (; std::ssize(run.loads) < room && cells.contains(next); ++next.shift) run.loads.push_back(cells[next]);
      run.loads.resize(power_below(std::ssize(run.loads), room));
      cells.erase(cells.begin(), std::next(cells.begin(), std::ssize(run.loads)));
      if (run.loads.size() == 1) continue;
      Term& first = stage.terms[run.loads.front()];
      first.alignment = room * size_of(first.dtype);
      runs.push_back(std::move(run));
    }
  }
  return runs;
}

}  // namespace accy::jit
