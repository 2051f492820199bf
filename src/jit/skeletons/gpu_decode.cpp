// Attention for groups of threads, for a few queries over many keys, where all that counts is reading them once.
//
// A team, which lies within a subgroup, spans the features of one key. Each team keeps a softmax of its own over the
// keys that it takes, and the teams meet only at the end.
#include "jit/skeletons/attention.hpp"
#include "jit/skeletons/skeletons.hpp"
#include "jit/skeletons/team.hpp"

namespace accy::jit {
namespace {

class GpuDecode {
 public:
  explicit GpuDecode(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        attention_(frame),
        share_(attention_.share),
        tile_(attention_.product.tile),
        lanes_(frame.schedule.lanes),
        members_(frame.schedule.team),
        teams_(frame.schedule.threads / members_),
        team_(frame),
        group_(frame, share_) {}

  void build() {
    rows_.reserve(tile_.rows);
    for (int r = 0; r < tile_.rows; ++r) {
      Row& row = rows_.emplace_back(Row{group_.at(row_axis, minimum(share_.row_begin + r, share_.row_end - 1))});
      row.scope.hoist(0);
      row.query =
          widened(fetch(row.scope, attention_.parts.query, feature_axis, attention_.product.features), feature_axis);
      row.peak = builder_.local(attention_.first_peak());
      row.total = builder_.local(attention_.zero());
      row.sums.resize(tile_.columns / members_);
      for (kir::Local& sum : row.sums) sum = builder_.local(attention_.zero());
    }
    builder_.for_(share_.depth_begin, share_.depth_end, tile_.depth, [&](Value first) {
      std::vector<Key> keys(frame_.schedule.unroll);
      for (int k = 0; k < std::ssize(keys); ++k) {
        const Value number = first + k * teams_ + team_.slot();
        const Scope scope = group_.at(depth_axis, minimum(number, share_.depth_end - 1));
        keys[k] = {number, fetch(scope, attention_.parts.key, feature_axis, attention_.product.features),
                   fetch(scope, attention_.parts.value, column_axis, tile_.columns)};
      }
      for (Row& row : rows_) take(row, keys);
    });
    finish();
  }

 private:
  using Elements = std::vector<Value>;
  using Vectors = std::vector<Value>;

  struct Row {
    Scope scope;
    Elements query{};
    kir::Local peak{};
    kir::Local total{};
    std::vector<kir::Local> sums{};
  };

  struct Key {
    Value number;
    Vectors features;
    Vectors values;
  };

  /// Where the vector that starts with a thread's element `k` lies along the features.
  Value place(int k) { return team_.member() * lanes_ + k * members_; }

  /// This thread's vectors of the first `count` elements along an axis. They stay narrow until they are used, so that
  /// more loads can be under way in the same registers.
  Vectors fetch(const Scope& scope, TermId term, std::size_t axis, int count) {
    Vectors vectors(count / members_ / lanes_);
    for (int k = 0; k < std::ssize(vectors); ++k) {
      const Value first = place(k * lanes_);
      vectors[k] =
          scope.over(axis, frame_.schedule.ragged ? minimum(first, frame_.extent(axis) - lanes_) : first, lanes_)
              .value(term);
    }
    return vectors;
  }

  /// Their elements in the type of the sums, with zeros past the end of the axis.
  Elements widened(const Vectors& vectors, std::size_t axis) {
    Elements elements(vectors.size() * lanes_);
    for (int k = 0; k < std::ssize(elements); k += lanes_) {
      Value some = builder_.splat(builder_.cast(vectors[k / lanes_], attention_.dtype), lanes_);
      if (frame_.schedule.ragged) some = where(place(k) < frame_.extent(axis), some, 0.0);
      for (int lane = 0; lane < lanes_; ++lane) elements[k + lane] = builder_.extract(some, lane);
    }
    return elements;
  }

  void take(Row& row, const std::vector<Key>& keys) {
    const Value last = share_.depth_end - 1;
    const Value last_seen = attention_.is_causal() ? minimum(attention_.last_key(row.scope), last) : last;
    Elements scores(keys.size());
    Value peak = row.peak.get();
    for (std::size_t k = 0; k < keys.size(); ++k) {
      const Elements features = widened(keys[k].features, feature_axis);
      Value dot = attention_.zero();
      for (std::size_t at = 0; at < row.query.size(); ++at)
        dot = attention_.multiply_add(row.query[at], features[at], dot);
      for (int distance = 1; distance < members_; distance *= 2) dot = dot + builder_.shuffle_xor(dot, distance);
      scores[k] =
          attention_.score(row.scope.at(depth_axis, minimum(keys[k].number, last)), dot, keys[k].number <= last_seen);
      peak = attention_.higher(peak, scores[k]);
    }
    const Value shrink = attention_.weight(row.peak.get(), peak);
    row.peak.set(peak);
    row.total.set(row.total.get() * shrink);
    for (const kir::Local sum : row.sums) sum.set(sum.get() * shrink);
    for (std::size_t k = 0; k < keys.size(); ++k) {
      const Elements values = widened(keys[k].values, column_axis);
      const Value weight = attention_.weight(scores[k], peak);
      row.total.set(row.total.get() + weight);
      for (std::size_t at = 0; at < row.sums.size(); ++at)
        row.sums[at].set(attention_.multiply_add(weight, values[at], row.sums[at].get()));
    }
  }

  /// Brings the teams' sums to one peak, and has a thread add up each column.
  void finish() {
    const kir::MemoryId peaks = frame_.scratch(attention_.dtype, teams_);
    const kir::MemoryId totals = frame_.scratch(attention_.dtype, teams_);
    const kir::MemoryId sums = frame_.scratch(attention_.dtype, std::int64_t{teams_} * tile_.columns);
    for (int r = 0; r < tile_.rows; ++r) {
      const Row& row = rows_[r];
      builder_.if_(equal(team_.member(), 0), [&] { builder_.store(peaks, team_.slot(), row.peak.get()); });
      builder_.barrier();
      const Value peak = over_teams(attention_.first_peak(), [&](Value highest, Value team) {
        return attention_.higher(highest, builder_.load(peaks, team));
      });
      const Value shrink = attention_.weight(row.peak.get(), peak);
      builder_.if_(equal(team_.member(), 0), [&] { builder_.store(totals, team_.slot(), row.total.get() * shrink); });
      for (int k = 0; k < std::ssize(row.sums); ++k)
        builder_.store(sums, team_.slot() * tile_.columns + place(k / lanes_ * lanes_) + k % lanes_,
                       row.sums[k].get() * shrink);
      builder_.barrier();

      const Value columns = where(share_.row_begin + r < share_.row_end, frame_.extent(column_axis), 0);
      builder_.for_(frame_.thread(), columns, frame_.schedule.threads, [&](Value column) {
        const Value total =
            over_teams(attention_.zero(), [&](Value sum, Value team) { return sum + builder_.load(totals, team); });
        const Value weighted = over_teams(attention_.zero(), [&](Value sum, Value team) {
          return sum + builder_.load(sums, team * tile_.columns + column);
        });
        Scope point = row.scope.at(column_axis, column);
        point.write(attention_.epilogue(point, weighted, peak, total));
      });
    }
  }

  Value over_teams(Value initial, const std::function<Value(Value, Value)>& step) {
    const kir::Local state = builder_.local(initial);
    builder_.for_(frame_.index(0), frame_.index(teams_), 1, [&](Value team) { state.set(step(state.get(), team)); });
    return state.get();
  }

  Frame& frame_;
  kir::Builder& builder_;
  const Attention attention_;
  const ProductShare& share_;
  const ProductBlock& tile_;
  const int lanes_;
  const int members_;
  const int teams_;
  const Team team_;
  const Scope group_;
  std::vector<Row> rows_;
};

}  // namespace

void build_gpu_decode(Frame& frame) { GpuDecode(frame).build(); }

}  // namespace accy::jit
