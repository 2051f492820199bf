// Each member becomes a stencil of its own, with its own interior, and their terms are then laid end to end.
#include "jit/schedule/tiled_stencils.hpp"

#include "jit/schedule/devices.hpp"
#include "jit/schedule/interior.hpp"
#include "jit/schedule/stencils.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {
namespace {

class Joiner {
 public:
  Joiner(const Fusion& fusion, const Tiling& tiling, const ScheduleContext& context)
      : tiling_(tiling), context_(context) {
    for (const Tiling::Member& member : tiling.members)
      flats_.push_back(flatten_stencil(fusion.stages[member.stage]).value());
  }

  Launch run() {
    Stage& stage = launch_.stage;
    stage.axes = flats_[0].axes;
    std::vector<Stage> moved = flats_;
    launch_.schedule.tiles.resize(flats_.size());
    for (std::size_t k = 1; k < flats_.size(); ++k) {
      const Tiling::Member& member = tiling_.members[k];
      View view = flats_[k].views[flats_[k].stores.front().view];
      view = {view.origin, 0, view.dtype, size_of(view.dtype), view.temporary, false, tiling_.elements(member)};
      for (const std::size_t user : {k, member.reader})
        moved[user] = move_to_tile(moved[user], flats_[k], view, tiling_.pitch(member));
      stage.views.push_back(view);
      stage.terms.push_back({.kind = TermKind::parameter});
    }
    for (std::size_t k = 0; k < flats_.size(); ++k) {
      Tile& tile = launch_.schedule.tiles[k] = describe(k);
      const InteriorFinder finder(moved[k]);
      tile.interior = finder.interior();
      tile.interior.rows = rows_of_step(moved[k], finder, tile.size[0].value, 4, context_);
      tile.first_store = static_cast<std::uint32_t>(stage.stores.size());
      append(finder.with_rows(tile.interior.rows));
      tile.store_count = static_cast<std::uint32_t>(stage.stores.size()) - tile.first_store;
      // Before the corner of a window is taken off, a position in it is as large as one in a whole array of its pitch.
      stage.reach = std::max(stage.reach, (tile.extent[0].value + 1) * tile.pitch + tile.extent[1].value);
    }
    return std::move(launch_);
  }

 private:
  [[nodiscard]] Tile describe(std::size_t k) const {
    const Tiling::Member& member = tiling_.members[k];
    Tile tile{.reader = static_cast<std::uint32_t>(member.reader), .pitch = tiling_.pitch(member)};
    for (std::size_t side = 0; side < 2; ++side) {
      tile.extent[side] = flats_[k].axes[row_axis + side].extent;
      tile.size[side] = {std::min(tiling_.even[side] + member.halo[side], tile.extent[side].value), false};
      tile.shift[side] = {k == 0 ? 0 : member.window[side].least, false};
    }
    return tile;
  }

  /// All accesses to a tile go through its one view, at positions that start from the corner of the group's window.
  void append(const Stage& part) {
    Stage& stage = launch_.stage;
    const auto first_view = static_cast<std::uint32_t>(stage.views.size());
    std::vector<std::uint32_t> views;
    views.reserve(part.views.size());
    for (const View& view : part.views) {
      const auto tiles = std::span(stage.views).first(flats_.size() - 1);
      const auto found = std::ranges::find(tiles, view.temporary, &View::temporary);
      views.push_back(found != tiles.end() ? found - tiles.begin() : stage.views.size());
      if (views.back() >= first_view) stage.views.push_back(view);
    }
    std::vector<TermId> terms;
    const auto add = [&](Term term) {
      stage.terms.push_back(std::move(term));
      return static_cast<TermId>(stage.terms.size() - 1);
    };
    const auto placed = [&](std::size_t view, TermId position) {
      if (part.views[view].tile_elements == 0) return position;
      Term moved = stage[position];
      moved.amount = {part.views[view].offset / size_of(part.views[view].dtype)};
      moved.summands.insert(moved.summands.begin(), {views[view], {1}});
      return add(std::move(moved));
    };
    terms.reserve(part.terms.size());
    for (Term term : part.terms) {
      term.change_inputs([&](TermId input) { return terms[input]; });
      if (term.kind == TermKind::load) {
        term.operands[0] = placed(term.payload, term.operands[0]);
        term.payload = views[term.payload];
      }
      terms.push_back(add(std::move(term)));
    }
    for (Store store : part.stores) {
      store.change_terms([&](TermId term) { return terms[term]; });
      store.position = placed(store.view, store.position);
      store.view = views[store.view];
      stage.stores.push_back(store);
    }
    stage.reach = std::max(stage.reach, part.reach);
  }

  const Tiling& tiling_;
  const ScheduleContext& context_;
  std::vector<Stage> flats_;
  Launch launch_;
};

}  // namespace

Launch schedule_tiling(const Fusion& fusion, const Tiling& tiling, const ScheduleContext& context) {
  Launch launch = Joiner(fusion, tiling, context).run();
  Schedule& schedule = launch.schedule;
  const Tile& own = schedule.tiles.front();
  schedule.interior = Interior{.rows = own.interior.rows};
  schedule.tile = static_cast<int>(tiling.tile[0]);
  if (context.profile.supports(Feature::workgroups)) {
    const int most_threads = power_below(context.profile.limits.threads_per_group, 1024);
    schedule.skeleton = Skeleton::gpu_stencil;
    schedule.threads = tuned_or(context.tuning.threads, most_threads, std::min(512, most_threads));
    schedule.team = schedule.subgroup = std::min(32, schedule.threads);
  } else {
    choose_vectors(launch, measure(launch.stage), own.size[1].value, context);
  }
  set_rows_per_group(launch, own.size[0]);
  set_piece_length(launch, own.size[1]);
  describe_stencil_accesses(launch, context);
  return launch;
}

}  // namespace accy::jit
