// A product by multiply-adds, for any type. Each thread holds a part of the tile's sums in registers.
//
// Both factors lie in shared memory with a line for each step of the depth, in one or two buffers. While a thread
// multiplies one line, the next is on its way from shared memory and the next tile on its way from global memory.
#include <algorithm>
#include <utility>

#include "jit/schedule/gpu_products.hpp"
#include "jit/skeletons/gpu_products.hpp"
#include "jit/skeletons/skeletons.hpp"

namespace accy::jit {
namespace {

/// A thread's rows, and its columns, come in runs of this many.
constexpr int run = 4;

class TiledProduct {
 public:
  explicit TiledProduct(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        product_(frame.schedule.product.value()),
        tile_(product_.tile),
        part_(product_.part),
        type_(frame.stage[product_.sum].dtype),
        layout_(product_),
        memory_(frame.scratch(type_, std::int64_t{product_.buffers} * layout_.buffer_elements)),
        share_(banded_share(frame)),
        group_(frame, share_) {
    // 32 threads make a block, of 4 by 8 if the tile allows, which reads few different elements at a time.
    const int width = std::min(threads_across(), std::max(8, 32 / threads_down()));
    const auto [slice, thread] = split_by(builder_.thread_id(), threads_down() * threads_across());
    const auto [block, place] = split_by(thread, 32);
    const auto [block_row, block_column] = split_by(block, threads_across() / width);
    const auto [row, column] = split_by(place, width);
    slice_ = slice;
    row_ = (block_row * (32 / width) + row) * run;
    column_ = (block_column * width + column) * run;
    sums_.reserve(static_cast<std::size_t>(part_.rows) * part_.columns);
    for (int k = 0; k < part_.rows * part_.columns; ++k) sums_.push_back(builder_.local(builder_.integer({type_}, 0)));
  }

  void build() {
    group_.hoist(0);
    sum_up();
    write();
  }

 private:
  /// What a thread needs of one line of each factor: its runs of rows, then those of columns.
  using Line = std::vector<Value>;

  [[nodiscard]] int threads_down() const { return tile_.rows / part_.rows; }
  [[nodiscard]] int threads_across() const { return tile_.columns / part_.columns; }
  [[nodiscard]] kir::AccessHints aligned() const { return {.alignment = std::min(run * size_of(type_), 16)}; }
  Value number(int value) { return builder_.integer({DType::i32}, value); }

  Line read_line(Value buffer, Value line) {
    const Value left = buffer + (slice_ * (part_.depth * layout_.left_pitch) + row_);
    const Value right = buffer + (slice_ * (part_.depth * layout_.right_pitch) + column_);
    Line runs;
    const auto add = [&](Value first, Value offset, int count, int stride) {
      for (int k = 0; k < count; ++k)
        runs.push_back(builder_.load(memory_, first + (offset + k * stride), run, {}, aligned()));
    };
    add(left, line * layout_.left_pitch, part_.rows / run, threads_down() * run);
    add(right, line * layout_.right_pitch + layout_.right_place, part_.columns / run, threads_across() * run);
    return runs;
  }

  /// Goes back and forth, so that each multiply-add shares an operand with the one before.
  void multiply(const Line& line) {
    for (int i = 0; i < part_.rows; ++i) {
      for (int turn = 0; turn < part_.columns; ++turn) {
        const int j = i % 2 == 0 ? turn : part_.columns - 1 - turn;
        const Value a = builder_.extract(line[i / run], i % run);
        const Value b = builder_.extract(line[(part_.rows + j) / run], j % run);
        const kir::Local& sum = sums_[i * part_.columns + j];
        sum.set(is_float(type_) ? builder_.compute(ir::Op::fma, {a, b, sum.get()}, Math::fast) : a * b + sum.get());
      }
    }
  }

  void sum_up() {
    TileReader left(frame_, group_, left_source(product_), share_.row_begin, share_.row_end, memory_,
                    {.step = layout_.left_pitch});
    TileReader right(frame_, group_, right_source(product_), share_.column_begin, share_.column_end, memory_,
                     {.step = layout_.right_pitch});
    const Steps steps(frame_, share_);
    const auto first_left = left.fetch({}, steps.ragged, share_.depth_end);
    const auto first_right = right.fetch({}, steps.ragged, share_.depth_end);
    left.put(number(0), first_left);
    right.put(number(layout_.right_place), first_right);
    builder_.barrier();

    const kir::Local current = builder_.local(number(0));
    std::vector<kir::Local> ahead;
    for (const Value value : read_line(number(0), number(0))) ahead.push_back(builder_.local(value));
    builder_.for_(share_.depth_begin, steps.ragged, tile_.depth, [&](Value depth) {
      const auto next_left = left.fetch({}, depth);
      const auto next_right = right.fetch({}, depth);
      const Value buffer = current.get();
      Line line(ahead.size());
      std::ranges::transform(ahead, line.begin(), &kir::Local::get);
      for (int k = 1; k < part_.depth; ++k) multiply(std::exchange(line, read_line(buffer, number(k))));

      if (product_.buffers == 1) builder_.barrier();
      const Value other = (product_.buffers - 1) * layout_.buffer_elements - buffer;
      left.put(other, next_left);
      right.put(other + layout_.right_place, next_right);
      builder_.barrier();
      multiply(std::exchange(line, read_line(other, number(0))));
      for (std::size_t k = 0; k < line.size(); ++k) ahead[k].set(line[k]);
      current.set(other);
    });
    builder_.for_(number(0), number(part_.depth), 1, [&](Value k) { multiply(read_line(current.get(), k)); });
  }

  /// A patch has some rows of one run from every thread.
  void write() {
    const int each = product_.patch;
    const int rows = threads_down() * each;
    const int pitch = tile_.columns;
    const Value first = (slice_ * rows + (row_ >> 2) * each) * pitch + column_;
    builder_.barrier();
    const auto fill = [&](int patch) {
      for (int i = 0; i < each; ++i) {
        for (int j = 0; j < part_.columns; j += run) {
          Value sums[run];
          for (int k = 0; k < run; ++k) sums[k] = sums_[(patch * each + i) * part_.columns + j + k].get();
          builder_.store(memory_, first + (i * pitch + j * threads_across()), builder_.pack(sums), {}, aligned());
        }
      }
    };
    for_each_patch(frame_, part_.rows / each, fill, [&](Value patch) {
      const auto row_in_tile = [&](Value row) {
        const auto [thread, within] = split_by(row, each);
        const auto [which_run, in_run] = split_by(patch * each + within, run);
        return (which_run * threads_down() + thread) * run + in_run;
      };
      builder_.barrier();
      write_patch(frame_, group_, share_,
                  {memory_, number(0), rows, tile_.columns, pitch, tile_.depth / part_.depth, frame_.schedule.threads,
                   builder_.thread_id(), row_in_tile, number(0)});
      builder_.barrier();
    });
  }

  Frame& frame_;
  kir::Builder& builder_;
  const Product& product_;
  const ProductBlock& tile_;
  const ProductBlock& part_;
  DType type_;
  LineBuffers layout_;
  kir::MemoryId memory_;
  ProductShare share_;
  Scope group_;
  Value slice_;  ///< Threads that hold the same sums divide each tile's depth.
  Value row_;
  Value column_;
  std::vector<kir::Local> sums_;
};

}  // namespace

void build_gpu_tiled_product(Frame& frame) { TiledProduct(frame).build(); }

}  // namespace accy::jit
