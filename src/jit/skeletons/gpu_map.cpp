// The GPU's maps: a flat one, and one that reads some operands through a transposed tile in shared memory.
#include <algorithm>

#include "jit/skeletons/chunks.hpp"
#include "jit/skeletons/skeletons.hpp"

namespace accy::jit {

void build_gpu_map(Frame& frame) {
  const Schedule& schedule = frame.schedule;
  const Share share = frame.share();
  const Scope group(frame, share);
  Scope row = group.at(row_axis, frame.index(0));
  row.hoist(0);
  const Value length = frame.extent(column_axis);
  const Value whole = length & -schedule.lanes;

  // Stores into one element, which no axis moves, count as made for each row.
  const bool per_column = frame.stage.axes[column_axis].extent != Size{1};
  std::vector<Chunk> chunks;
  for (int k = 0; k < schedule.unroll; ++k) {
    const Value first = share.column_begin + (frame.thread() + k * schedule.threads) * schedule.lanes;
    chunks.push_back({row.over(column_axis, minimum(first, whole - schedule.lanes), schedule.lanes), first < whole});
  }
  store_chunks(frame, chunks, per_column);

  if (!schedule.ragged) return;
  frame.builder.if_(whole < share.column_end, [&] {
    frame.builder.for_(whole + frame.thread(), length, schedule.threads, [&](Value column) {
      Scope scope = row.at(column_axis, column);
      scope.write(scope.compute_stores(true));
    });
  });
}

void build_gpu_tiles(Frame& frame) {
  const Schedule& schedule = frame.schedule;
  kir::Builder& builder = frame.builder;
  const Share share = frame.share();
  Scope group(frame, share);
  group.hoist(0);

  // A thread has the same place in the tile for loading and for storing, with rows and columns exchanged.
  const int lanes = schedule.lanes;
  const int pitch = schedule.tile + 1;  // Odd, so that a column lies in different banks.
  const int threads_per_line = schedule.tile / lanes;
  const Value in_line = (frame.thread() & (threads_per_line - 1)) * lanes;
  const auto line = [&](int step) {
    return frame.divide(frame.thread(), {threads_per_line}) + step * (schedule.threads / threads_per_line);
  };

  const Scope source_rows = group.over(row_axis, minimum(share.row_begin + in_line, share.row_end - lanes), lanes);
  std::vector<std::vector<Value>> loaded(schedule.transposed.size());
  std::vector<Scope> rows;
  std::vector<Chunk> chunks;
  rows.reserve(schedule.unroll);
  for (int step = 0; step < schedule.unroll; ++step) {
    Scope source = source_rows.at(column_axis, minimum(share.column_begin + line(step), share.column_end - 1));
    for (std::size_t k = 0; k < loaded.size(); ++k) loaded[k].push_back(source.value(schedule.transposed[k]));

    const Value row = share.row_begin + line(step);
    const Value column = share.column_begin + in_line;
    rows.push_back(group.at(row_axis, minimum(row, share.row_end - 1)));
    chunks.push_back({rows.back().over(column_axis, minimum(column, share.column_end - lanes), lanes),
                      (row < share.row_end) & (column < share.column_end)});
    // The other loads need not wait for the barrier.
    for (TermId id = 0; id < frame.stage.terms.size(); ++id) {
      if (frame.stage[id].kind == TermKind::load && frame.stage.is_direct(frame.stage[id].operands[0]) &&
          std::ranges::count(schedule.transposed, id) == 0)
        chunks.back().scope.value(id);
    }
  }

  std::vector<kir::MemoryId> tiles;
  for (const std::vector<Value>& steps : loaded) {
    tiles.push_back(frame.scratch(steps[0].element(), schedule.tile * pitch));
    for (int step = 0; step < schedule.unroll; ++step) {
      for (int lane = 0; lane < lanes; ++lane) {
        builder.store(tiles.back(), line(step) * pitch + in_line + lane, builder.extract(steps[step], lane));
      }
    }
  }
  builder.barrier();
  for (std::size_t k = 0; k < tiles.size(); ++k) {
    for (int step = 0; step < schedule.unroll; ++step) {
      std::vector<Value> elements(lanes);
      for (int lane = 0; lane < lanes; ++lane)
        elements[lane] = builder.load(tiles[k], (in_line + lane) * pitch + line(step));
      chunks[step].scope.define(schedule.transposed[k], builder.pack(elements));
    }
  }
  store_chunks(frame, chunks, true);
}

}  // namespace accy::jit
