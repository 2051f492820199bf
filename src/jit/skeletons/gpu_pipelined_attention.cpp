// Attention through the tile pipeline. Each squad has 64 queries.
//
// The weights of one step are worked out while the tensor cores multiply those of the step before by their values.
#include "jit/schedule/attention.hpp"
#include "jit/schedule/gpu_products.hpp"
#include "jit/schedule/mapped_loads.hpp"
#include "jit/skeletons/gpu_products.hpp"
#include "jit/skeletons/query_band.hpp"
#include "jit/skeletons/skeletons.hpp"
#include "jit/skeletons/tile_pipeline.hpp"

namespace accy::jit {
namespace {

class PipelinedAttention {
 public:
  explicit PipelinedAttention(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        matrices_(frame.builder),
        attention_(frame),
        product_(attention_.product),
        share_(attention_.share),
        sources_(attention_, kir::tile_line_bytes / 2),
        queries_(frame, sources_.query),
        keys_(frame, sources_.key),
        values_(frame, sources_.value),
        tiles_(frame.scratch(DType::u16, queries_.elements() + std::int64_t{product_.buffers} * buffer_elements())),
        patches_(frame.scratch(DType::f32, std::int64_t{product_.tile.rows} * patch_pitch(product_.patch))),
        query_ring_(frame, 1),
        key_ring_(frame, product_.buffers),
        value_ring_(frame, product_.buffers),
        group_(frame, share_) {}

  void build() {
    split_roles(frame_, [&] { builder_.if_(has_keys(), [&] { copy(); }); }, [&](Value squad) { attend(squad); });
  }

 private:
  [[nodiscard]] int buffer_elements() const { return keys_.elements() + values_.elements(); }
  [[nodiscard]] Value key_place(Value buffer) const { return buffer * buffer_elements() + queries_.elements(); }
  [[nodiscard]] Value value_place(Value buffer) const { return key_place(buffer) + keys_.elements(); }
  [[nodiscard]] Value has_keys() const { return share_.depth_begin < share_.depth_end; }

  void copy() {
    const Value zero = frame_.index(0);
    Ring::Cursor(query_ring_).fill(queries_.bytes(), [&](Value buffer, Value signal) {
      queries_.copy(group_, zero, share_.row_begin, tiles_, buffer, signal);
    });
    Ring::Cursor keys(key_ring_);
    Ring::Cursor values(value_ring_);
    builder_.for_(share_.depth_begin, share_.depth_end, product_.tile.depth, [&](Value key) {
      keys.fill(keys_.bytes(),
                [&](Value buffer, Value signal) { keys_.copy(group_, zero, key, tiles_, key_place(buffer), signal); });
      values.fill(values_.bytes(), [&](Value buffer, Value signal) {
        values_.copy(group_, share_.column_begin, key, tiles_, value_place(buffer), signal);
      });
    });
  }

  void start_dots(Value dots, Value squad, Value buffer) {
    const bool across = sources_.key.factor.along_depth;
    matrices_.tiles_begin({});
    for (int feature = 0; feature < product_.features; feature += 16) {
      matrices_.tile_multiply(dots, tiles_, squad * queries_.offset(0, squad_lines) + queries_.offset(feature, 0),
                              key_place(buffer) + keys_.offset(feature, 0),
                              {frame_.stage[attention_.parts.key].dtype, sources_.query.factor.along_depth, across,
                               feature == 0, static_cast<std::uint32_t>(across ? keys_.block_elements() : 0)});
    }
    matrices_.tiles_end();
  }

  void start_sums(const QueryBand& band, std::span<const Value> fragments, Value buffer) {
    const bool across = !sources_.value.factor.along_depth;
    matrices_.tiles_begin(fragments);
    for (int key = 0; key < product_.tile.depth; key += 16) {
      matrices_.tile_multiply(band.sums()[0], tiles_, band.weights()[key / 16],
                              value_place(buffer) + values_.offset(0, key),
                              {frame_.stage[attention_.parts.value].dtype, false, across, false,
                               static_cast<std::uint32_t>(across ? values_.block_elements() : 0)});
    }
    matrices_.tiles_end();
  }

  void attend(Value squad) {
    group_.hoist(0);
    const Value top = split_by(builder_.thread_id(), frame_.schedule.subgroup).first * QueryBand::rows;
    QueryBand band(frame_, attention_, group_, top, product_.tile.columns);
    std::vector<Value> summing = band.weights();
    summing.push_back(band.sums()[0]);
    const int step = product_.tile.depth;
    builder_.if_(has_keys(), [&] {
      const FragmentRow dots(matrices_, step, step);
      Ring::Cursor keys(key_ring_);
      Ring::Cursor values(value_ring_);
      Ring::Cursor(query_ring_).take();
      const Value first = keys.take();
      start_dots(dots.fragments[0], squad, first);
      matrices_.tiles_wait(0, dots.fragments);
      keys.release(first);
      band.weigh(dots, share_.depth_begin);
      band.prepare(dots);
      const kir::Local in_use = builder_.local(values.take());
      builder_.for_(share_.depth_begin + step, share_.depth_end, step, [&](Value key) {
        const Value buffer = keys.take();
        start_dots(dots.fragments[0], squad, buffer);
        start_sums(band, summing, in_use.get());
        matrices_.tiles_wait(1, dots.fragments);
        keys.release(buffer);
        band.weigh(dots, key);
        // Waiting for these here also keeps a compiler from moving the next wait ahead of the weights.
        const Value next = values.take();
        matrices_.tiles_wait(0, summing);
        values.release(in_use.get());
        in_use.set(next);
        band.prepare(dots);
      });
      start_sums(band, summing, in_use.get());
      matrices_.tiles_wait(0, summing);
    });
    band.write(patches_);
  }

  Frame& frame_;
  kir::Builder& builder_;
  kir::Matrices matrices_;
  Attention attention_;
  const Product& product_;
  const ProductShare& share_;
  AttentionSources sources_;
  MappedTiles queries_;
  MappedTiles keys_;
  MappedTiles values_;
  kir::MemoryId tiles_;
  kir::MemoryId patches_;
  Ring query_ring_;
  Ring key_ring_;
  Ring value_ring_;
  Scope group_;
};

}  // namespace

void build_gpu_pipelined_attention(Frame& frame) { PipelinedAttention(frame).build(); }

}  // namespace accy::jit
