// A product by matrix fragments. Each subgroup holds a part of the tile's sums.
//
// A factor lies in shared memory as it does in global memory, in a ring of buffers with one barrier for each step.
#include <algorithm>

#include "jit/kir/matrices.hpp"
#include "jit/schedule/gpu_products.hpp"
#include "jit/skeletons/gpu_products.hpp"
#include "jit/skeletons/skeletons.hpp"

namespace accy::jit {
namespace {

using kir::Role;

class FragmentProduct {
 public:
  explicit FragmentProduct(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        matrices_(frame.builder),
        product_(frame.schedule.product.value()),
        shape_(product_.fragment),
        type_(frame.stage[product_.left.term].dtype),
        left_(product_.left, product_.tile.rows, product_.tile.depth, type_),
        right_(product_.right, product_.tile.columns, product_.tile.depth, type_),
        memory_(frame.scratch(type_, std::int64_t{product_.buffers} * buffer_elements())),
        share_(banded_share(frame)),
        group_(frame, share_) {
    std::tie(subgroup_, thread_) = split_by(builder_.thread_id(), frame.schedule.subgroup);
    const auto [row, column] = split_by(subgroup_, product_.tile.columns / product_.part.columns);
    row_ = row * product_.part.rows;
    column_ = column * product_.part.columns;
    sums_.resize(static_cast<std::size_t>(down()) * across());
    for (Value& sum : sums_) sum = matrices_.fragment(Role::sum, DType::f32, shape_.rows, shape_.columns);
  }

  void build() {
    group_.hoist(0);
    sum_up();
    write();
  }

 private:
  [[nodiscard]] int down() const { return product_.part.rows / shape_.rows; }
  [[nodiscard]] int across() const { return product_.part.columns / shape_.columns; }
  [[nodiscard]] int buffer_elements() const { return left_.elements + right_.elements; }
  Value number(int value) { return builder_.integer({DType::i32}, value); }

  void multiply(Value buffer) {
    const Value left = buffer + row_ * left_.own_stride;
    const Value right = buffer + column_ * right_.own_stride;
    for (int k = 0; k < product_.tile.depth; k += shape_.depth) {
      std::vector<Value> rights(across());
      for (int j = 0; j < across(); ++j) {
        rights[j] = matrices_.fragment(Role::right, type_, shape_.depth, shape_.columns);
        const int offset = left_.elements + j * shape_.columns * right_.own_stride + k * right_.depth_stride;
        matrices_.fragment_load(rights[j], memory_, right + offset, right_.pitch(), product_.right.along_depth);
      }
      for (int i = 0; i < down(); ++i) {
        const Value factor = matrices_.fragment(Role::left, type_, shape_.rows, shape_.depth);
        const int offset = i * shape_.rows * left_.own_stride + k * left_.depth_stride;
        matrices_.fragment_load(factor, memory_, left + offset, left_.pitch(), !product_.left.along_depth);
        for (int j = 0; j < across(); ++j) matrices_.fragment_multiply(sums_[i * across() + j], factor, rights[j]);
      }
    }
  }

  void sum_up() {
    TileReader left(frame_, group_, left_source(product_), share_.row_begin, share_.row_end, memory_,
                    {left_.own_stride, left_.depth_stride});
    TileReader right(frame_, group_, right_source(product_), share_.column_begin, share_.column_end, memory_,
                     {right_.own_stride, right_.depth_stride});
    const auto bring = [&](Value buffer, Value depth, Value end, const kir::Builder::Block& meanwhile) {
      const auto next_left = left.fetch(buffer, depth, end);
      const auto next_right = right.fetch(buffer + left_.elements, depth, end);
      meanwhile();
      left.put(buffer, next_left);
      right.put(buffer + left_.elements, next_right);
    };
    const auto wait_for_copies = [&](int unfinished) {
      if (product_.left.copied || product_.right.copied) matrices_.copy_wait(unfinished);
    };

    const Steps steps(frame_, share_);
    const int buffers = product_.buffers;
    const int depth = product_.tile.depth;
    bring(number(0), steps.ragged, share_.depth_end, [] {});
    for (int k = 1; k < buffers - 1; ++k) {
      wait_for_copies(buffers);
      builder_.if_(steps.count > k,
                   [&] { bring(number(k * buffer_elements()), share_.depth_begin + (k - 1) * depth, {}, [] {}); });
    }

    const kir::Local current = builder_.local(number(0));
    const kir::Local vacant = builder_.local(number((buffers - 1) * buffer_elements()));
    const auto meet = [&] {
      wait_for_copies(buffers - 2);
      builder_.barrier();
    };
    const auto take_step = [&] {
      const Value buffer = current.get();
      multiply(buffer);
      vacant.set(buffer);
      current.set(where(equal(buffer, (buffers - 1) * buffer_elements()), 0, buffer + buffer_elements()));
    };
    builder_.for_(share_.depth_begin + (buffers - 2) * depth, steps.ragged, depth, [&](Value next) {
      meet();
      bring(vacant.get(), next, {}, take_step);
    });
    builder_.for_(frame_.index(0), minimum(steps.count, buffers - 1), 1, [&](Value /*step*/) {
      meet();
      take_step();
    });
  }

  void write() {
    const int each = product_.patch / shape_.columns;
    const int pitch = patch_pitch(product_.patch);
    const int subgroup = frame_.schedule.subgroup;
    const kir::MemoryId patches =
        frame_.scratch(DType::f32, std::int64_t{frame_.schedule.threads / subgroup} * shape_.rows * pitch);
    const Value place = subgroup_ * (shape_.rows * pitch);
    const auto fill = [&](int patch) {
      for (int j = 0; j < each; ++j)
        matrices_.fragment_store(sums_[patch * each + j], patches, place + j * shape_.columns, pitch);
    };
    for_each_patch(frame_, down() * across() / each, fill, [&](Value patch) {
      const auto [row, column] = split_by(patch, across() / each);
      const Value top = row_ + row * shape_.rows;
      matrices_.subgroup_barrier();
      write_patch(frame_, group_, share_,
                  {patches, place, shape_.rows, product_.patch, pitch, 1, subgroup, thread_,
                   [&](Value within) { return top + within; }, column_ + column * product_.patch});
      matrices_.subgroup_barrier();
    });
  }

  Frame& frame_;
  kir::Builder& builder_;
  kir::Matrices matrices_;
  const Product& product_;
  const ProductBlock& shape_;
  DType type_;
  PaddedTile left_;
  PaddedTile right_;
  kir::MemoryId memory_;
  ProductShare share_;
  Scope group_;
  Value subgroup_;
  Value thread_;  ///< In the subgroup.
  Value row_;
  Value column_;
  std::vector<Value> sums_;
};

}  // namespace

void build_gpu_fragment_product(Frame& frame) { FragmentProduct(frame).build(); }

}  // namespace accy::jit
