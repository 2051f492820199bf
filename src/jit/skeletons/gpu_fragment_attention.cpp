// Attention by matrix fragments. Each subgroup has one or two bands of queries.
//
// The values of a step are on their way while its keys are multiplied, and the next keys while the values are.
#include <deque>

#include "jit/schedule/gpu_products.hpp"
#include "jit/skeletons/gpu_products.hpp"
#include "jit/skeletons/query_band.hpp"
#include "jit/skeletons/skeletons.hpp"

namespace accy::jit {
namespace {

using kir::Role;

constexpr int side = 16;

/// A tile of an operand in shared memory.
class SharedTile {
 public:
  SharedTile(Frame& frame, const Scope& group, const TileSource& source, Value own_begin, Value own_end)
      : matrices_(frame.builder),
        type_(frame.stage[source.factor.term].dtype),
        along_steps_(source.factor.along_depth),
        layout_(source.factor, source.own_length, source.step_length, type_),
        memory_(frame.scratch(type_, layout_.elements)),
        zero_(frame.builder.integer({DType::i32}, 0)),
        reader_(frame, group, source, own_begin, own_end, memory_, {layout_.own_stride, layout_.depth_stride}) {}

  void bring(Value step, Value end, const kir::Builder::Block& meanwhile = {}) {
    const TileReader::Fetched fetched = reader_.fetch(zero_, step, end);
    if (meanwhile) meanwhile();
    reader_.put(zero_, fetched);
  }

  /// Its rows run along the steps if `steps_are_rows`, and otherwise along the features.
  Value fragment(Role role, int feature, int step, bool steps_are_rows, Value first_step = {}) {
    const Value fragment = matrices_.fragment(role, type_, side, side);
    const Value first = first_step ? first_step * layout_.depth_stride : zero_;
    matrices_.fragment_load(fragment, memory_, first + (feature * layout_.own_stride + step * layout_.depth_stride),
                            layout_.pitch(), along_steps_ == steps_are_rows);
    return fragment;
  }

 private:
  kir::Matrices matrices_;
  DType type_;
  bool along_steps_;
  PaddedTile layout_;
  kir::MemoryId memory_;
  Value zero_;
  TileReader reader_;
};

}  // namespace

void build_gpu_fragment_attention(Frame& frame) {
  kir::Builder& builder = frame.builder;
  kir::Matrices matrices(builder);
  const Attention attention(frame);
  const Product& product = attention.product;
  const ProductShare& share = attention.share;
  Scope group(frame, share);
  group.hoist(0);

  const AttentionSources sources(attention);
  const Value features = frame.extent(sources.key.own_axis);
  SharedTile queries(frame, group, sources.query, frame.index(0), features);
  SharedTile keys(frame, group, sources.key, frame.index(0), features);
  SharedTile values(frame, group, sources.value, share.column_begin, share.column_end);
  const auto meet = [&] {
    if (product.queries.copied || product.keys.copied || product.right.copied) matrices.copy_wait(0);
    builder.barrier();
  };

  const Value top = split_by(builder.thread_id(), frame.schedule.subgroup).first * product.part.rows;
  std::deque<QueryBand> bands;
  for (int row = 0; row < product.part.rows; row += side) bands.emplace_back(frame, attention, group, top + row, side);

  const auto multiply_keys = [&](const std::vector<FragmentRow>& dots) {
    for (int feature = 0; feature < product.features; feature += side) {
      std::vector<Value> lefts(bands.size());
      for (int k = 0; k < std::ssize(bands); ++k) lefts[k] = queries.fragment(Role::left, feature, k * side, true, top);
      for (int key = 0; key < product.tile.depth; key += side) {
        const Value right = keys.fragment(Role::right, feature, key, false);
        for (std::size_t k = 0; k < bands.size(); ++k)
          matrices.fragment_multiply(dots[k].fragments[key / side], lefts[k], right);
      }
    }
  };
  const auto multiply_values = [&] {
    for (int key = 0; key < product.tile.depth; key += side) {
      for (int column = 0; column < product.tile.columns; column += side) {
        const Value right = values.fragment(Role::right, column, key, true);
        for (const QueryBand& band : bands)
          matrices.fragment_multiply(band.sums()[column / side], band.weights()[key / side], right);
      }
    }
  };

  builder.if_(share.depth_begin < share.depth_end, [&] {
    queries.bring(share.row_begin, share.row_end);
    keys.bring(share.depth_begin, share.depth_end);
    builder.for_(share.depth_begin, share.depth_end, product.tile.depth, [&](Value key) {
      std::vector<FragmentRow> dots;
      dots.reserve(bands.size());
      while (dots.size() < bands.size()) dots.emplace_back(matrices, product.tile.depth, side);
      meet();
      values.bring(key, share.depth_end, [&] { multiply_keys(dots); });
      meet();
      keys.bring(key + product.tile.depth, share.depth_end, [&] {
        for (std::size_t k = 0; k < bands.size(); ++k) {
          bands[k].weigh(dots[k], key);
          bands[k].prepare(dots[k]);
        }
        multiply_values();
      });
    });
    meet();
  });

  const kir::MemoryId patches = frame.scratch(
      DType::f32, std::int64_t{frame.schedule.threads / frame.schedule.subgroup} * side * patch_pitch(product.patch));
  for (QueryBand& band : bands) band.write(patches);
}

}  // namespace accy::jit
