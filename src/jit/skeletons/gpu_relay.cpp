// The two legs of a group in a relay, which schedule/relay.hpp describes.
#include "jit/schedule/relay.hpp"
#include "jit/skeletons/chunks.hpp"
#include "jit/skeletons/records.hpp"
#include "jit/skeletons/skeletons.hpp"
#include "jit/skeletons/team.hpp"

namespace accy::jit {
namespace {

class Relay {
 public:
  explicit Relay(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        own_(relay_reductions(frame.stage, false)),
        records_(frame, own_.size()),
        team_(frame) {}

  void build() {
    const Share share = frame_.share(records_.ticket());
    builder_.if_(share.row_begin < frame_.extent(row_axis), [&] { reduce_piece(share); });
    const Value earlier = records_.ticket() - frame_.size(frame_.schedule.lag);
    builder_.if_(earlier >= 0, [&] { store_piece(earlier); });
  }

 private:
  std::vector<Chunk> enter_piece(const Scope& row, const Share& share) {
    return team_.enter_step(row, share, share.column_begin + team_.member() * frame_.schedule.lanes,
                            frame_.schedule.unroll, frame_.schedule.ragged);
  }

  void reduce_piece(const Share& share) {
    const Scope group(frame_, share);
    Scope row = group.at(row_axis, share.row_begin);
    row.hoist(0);
    std::vector<Chunk> chunks = enter_piece(row, share);
    Partial results;
    for (const TermId term : own_) {
      const Reducer reducer(frame_, term);
      results.push_back(reducer.result(team_.reduce(reducer, reducer.over(chunks, 1))));
      row.define(term, results.back());
    }
    builder_.if_(equal(team_.member(), 0), [&] { records_.publish(1, results); });
  }

  /// The results of a piece, once they have come.
  Partial await(Value ticket) {
    Partial zeros;
    for (const TermId term : own_) zeros.push_back(builder_.constant({frame_.stage[term].dtype}, 0));
    const Carried results(zeros);
    const auto is_missing = [&] {
      const Records::Record record = records_.read(ticket, zeros);
      results.set(record.parts);
      return equal(record.mark, 0);
    };
    builder_.while_(is_missing, [] {});
    return results.get();
  }

  void store_piece(Value ticket) {
    const Share share = frame_.share(ticket);
    const Scope group(frame_, share);
    Scope row = group.at(row_axis, share.row_begin);
    row.hoist(0);
    std::vector<Chunk> chunks = enter_piece(row, share);
    for (Chunk& chunk : chunks) chunk.scope.load_rows_for_last_time();

    const Value pieces = frame_.size(frame_.schedule.pieces);
    const Partial results = await(ticket - share.piece + minimum(team_.member(), pieces - 1));
    Scope piece = row.at(column_axis, frame_.index(0));
    for (std::size_t k = 0; k < own_.size(); ++k) piece.define(own_[k], results[k]);
    for (const TermId term : relay_reductions(frame_.stage, true)) {
      const Reducer reducer(frame_, term);
      row.define(term, reducer.result(team_.reduce(reducer, reducer.element(piece, team_.member() < pieces))));
    }

    store_chunks(frame_, chunks, true);
    std::vector<Chunk> once{{row, equal(team_.member() + share.piece, 0)}};
    store_chunks(frame_, once, false);
  }

  Frame& frame_;
  kir::Builder& builder_;
  std::vector<TermId> own_;  ///< The reductions of one piece.
  Records records_;
  Team team_;
};

}  // namespace

void build_gpu_relay(Frame& frame) { Relay(frame).build(); }

}  // namespace accy::jit
