// A product through the tile pipeline. A group stays on its compute unit and takes tile after tile, so the copies for
// one tile overlap the epilogue of the one before.
//
// Each squad takes 64 lines of the narrow factor and all of the wide one. TF32 is read from shared memory only along
// the depth, so a factor that lies otherwise is made the narrow one and goes through registers. If that is the right
// factor, the squads compute the transpose.
//
// Where a share is twice a tile, a pair of groups takes it. They have the same wide factor, and each copies half of it.
#include "jit/schedule/gpu_products.hpp"
#include "jit/schedule/mapped_loads.hpp"
#include "jit/skeletons/gpu_products.hpp"
#include "jit/skeletons/skeletons.hpp"
#include "jit/skeletons/tile_pipeline.hpp"

namespace accy::jit {
namespace {

constexpr int subgroup_lines = 16;
constexpr int multiplies_in_step = 4;

class PipelinedProduct {
 public:
  explicit PipelinedProduct(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        matrices_(frame.builder),
        product_(frame.schedule.product.value()),
        type_(frame.stage[product_.left.term].dtype),
        flipped_(is_flipped(product_, type_)),
        paired_(frame.schedule.rows_per_group.value > product_.tile.rows ||
                frame.schedule.piece_length.value > product_.tile.columns),
        narrow_source_(flipped_ ? right_source(product_) : left_source(product_)),
        wide_source_(flipped_ ? left_source(product_) : right_source(product_)),
        by_registers_(type_ == DType::f32 && !narrow_source_.factor.along_depth),
        narrow_(frame, narrow_source_),
        wide_(frame, wide_source_, paired_),
        tiles_(frame.scratch(type_, std::int64_t{product_.buffers} * buffer_elements())),
        patches_(frame.scratch(DType::f32, std::int64_t{narrow_source_.own_length} * patch_pitch(product_.patch))),
        ring_(frame, product_.buffers, paired_) {}

  void build() {
    split_roles(frame_, [&] { copy(); }, [&](Value squad) { multiply(squad); });
  }

 private:
  [[nodiscard]] int buffer_elements() const { return narrow_.elements() + wide_.elements(); }

  void for_each_tile(const std::function<void(const ProductShare&, Scope&)>& body) {
    const int together = paired_ ? 2 : 1;
    const std::pair<Value, Value> own = split_by(builder_.cast(builder_.group_id(), frame_.index_type), together);
    const Value stride = split_by(frame_.size(product_.groups), together).first;
    builder_.for_(own.first, frame_.size(product_.tiles), stride, [&](Value number) {
      ProductShare share = banded_share(frame_, number);
      Value& begin = flipped_ ? share.column_begin : share.row_begin;
      begin = begin + own.second * narrow_source_.own_length;
      Scope group(frame_, share);
      body(share, group);
    });
  }

  void copy() {
    Ring::Cursor cursor(ring_);
    for_each_tile([&](const ProductShare& share, const Scope& group) {
      builder_.for_(share.depth_begin, share.depth_end, product_.tile.depth, [&](Value depth) {
        cursor.fill(narrow_.bytes() + wide_.bytes(), [&](Value buffer, Value signal) {
          const Value place = buffer * buffer_elements();
          narrow_.copy(group, flipped_ ? share.column_begin : share.row_begin, depth, tiles_, place, signal);
          wide_.copy(group, flipped_ ? share.row_begin : share.column_begin, depth, tiles_, place + narrow_.elements(),
                     signal);
        });
      });
    });
    if (paired_) cursor.drain();
  }

  /// A thread's two rows of the fragment are given neighbouring lines of the narrow factor, which one load brings.
  Value read_fragment(Value tile, int depth) {
    const auto [subgroup, thread] = split_by(builder_.thread_id(), frame_.schedule.subgroup);
    const auto [block, along] = split_by(subgroup * subgroup_lines + (thread >> 2) * 2, 32);
    const Value fragment = matrices_.fragment(kir::Role::left, type_, subgroup_lines, 8);
    for (int half = 0; half < 2; ++half) {
      const Value line = (thread & 3) + 4 * half;
      const Value within = block * narrow_.block_elements() + line * 32 + (along ^ (line * 4));
      const Value pair = builder_.load(tiles_, tile + within + depth * 32, 2, {}, {.alignment = 8});
      for (int k = 0; k < 2; ++k) matrices_.fragment_set(fragment, 2 * half + k, builder_.extract(pair, k));
    }
    return fragment;
  }

  /// Starts the products of one buffer, and gives the fragments that they use.
  std::vector<Value> start_step(Value sum, Value squad, Value buffer) {
    const Value tile = buffer * buffer_elements();
    const int depth = product_.tile.depth / multiplies_in_step;
    std::vector<Value> fragments{sum};
    for (int k = 0; by_registers_ && k < multiplies_in_step; ++k) fragments.push_back(read_fragment(tile, k * depth));
    const bool wide_across = !wide_source_.factor.along_depth;
    const kir::TileProduct form{.element = type_,
                                .left_across = !by_registers_ && !narrow_source_.factor.along_depth,
                                .right_across = wide_across,
                                .right_stride = static_cast<std::uint32_t>(wide_across ? wide_.block_elements() : 0)};
    matrices_.tiles_begin(fragments);
    for (int k = 0; k < multiplies_in_step; ++k) {
      const Value left = by_registers_ ? fragments[1 + k]
                                       : tile + squad * narrow_.offset(squad_lines, 0) + narrow_.offset(0, k * depth);
      matrices_.tile_multiply(sum, tiles_, left, tile + (narrow_.elements() + wide_.offset(0, k * depth)), form);
    }
    matrices_.tiles_end();
    return fragments;
  }

  void multiply(Value squad) {
    Ring::Cursor cursor(ring_);
    for_each_tile([&](const ProductShare& share, Scope& group) {
      const Value sum = matrices_.fragment(kir::Role::sum, DType::f32, subgroup_lines, wide_source_.own_length);
      const kir::Local previous = builder_.local(builder_.integer({DType::i32}, -1));
      builder_.for_(share.depth_begin, share.depth_end, product_.tile.depth, [&](Value /*depth*/) {
        const Value buffer = cursor.take();
        const std::vector<Value> fragments = start_step(sum, squad, buffer);
        if (by_registers_) {
          // The next step needs the registers. The other squad keeps the tensor cores busy meanwhile.
          matrices_.tiles_wait(0, fragments);
          cursor.release(buffer);
        } else {
          matrices_.tiles_wait(1);
          cursor.release(previous.get(), previous.get() >= 0);
          previous.set(buffer);
        }
      });
      if (!by_registers_) {
        matrices_.tiles_wait(0, {&sum, 1});
        cursor.release(previous.get());
      }
      group.hoist(0);
      write(sum, share, group);
    });
  }

  void write(Value sum, const ProductShare& share, const Scope& group) {
    const int width = product_.patch;
    const int pitch = flipped_ ? patch_pitch(width) * subgroup_lines / width : patch_pitch(width);
    const std::pair<Value, Value> split = split_by(builder_.thread_id(), frame_.schedule.subgroup);
    const Value lines = split.first * subgroup_lines;
    const Value thread = split.second;
    const Value place = lines * patch_pitch(width);
    const Value own_line = (thread >> 2) * (by_registers_ ? 2 : 1);
    const Value own_pair = (thread & 3) * 2;
    const Value first = place + (flipped_ ? own_pair * pitch + own_line : own_line * pitch + own_pair);
    const auto fill = [&](int patch) {
      for (int along = 0; along < width; along += 8) {
        const int element = (patch * width + along) / 2;
        for (int k = 0; k < 2; ++k) {
          const Value pair[] = {matrices_.fragment_get(sum, element + (flipped_ ? k : 2 * k)),
                                matrices_.fragment_get(sum, element + (flipped_ ? k + 2 : 2 * k + 1))};
          const int offset = flipped_ ? (along + k) * pitch : k * (by_registers_ ? 1 : 8) * pitch + along;
          builder_.store(patches_, first + offset, builder_.pack(pair), {}, {.alignment = 8});
        }
      }
    };
    for_each_patch(frame_, wide_source_.own_length / width, fill, [&](Value patch) {
      const Value top = flipped_ ? patch * width : lines;
      matrices_.subgroup_barrier();
      write_patch(
          frame_, group, share,
          {patches_, place, flipped_ ? width : subgroup_lines, flipped_ ? subgroup_lines : width, pitch, 1,
           frame_.schedule.subgroup, thread, [&](Value row) { return top + row; }, flipped_ ? lines : patch * width});
      matrices_.subgroup_barrier();
    });
  }

  Frame& frame_;
  kir::Builder& builder_;
  kir::Matrices matrices_;
  const Product& product_;
  DType type_;
  bool flipped_;
  bool paired_;
  TileSource narrow_source_;
  TileSource wide_source_;
  bool by_registers_;
  MappedTiles narrow_;
  MappedTiles wide_;
  kir::MemoryId tiles_;
  kir::MemoryId patches_;
  Ring ring_;
};

}  // namespace

void build_gpu_pipelined_product(Frame& frame) { PipelinedProduct(frame).build(); }

}  // namespace accy::jit
