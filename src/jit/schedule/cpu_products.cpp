// Fits the parts of a product to the vector registers and its tiles to the caches.
#include "jit/schedule/cpu_products.hpp"

#include <algorithm>
#include <numeric>

#include "jit/schedule/cpu_product_tasks.hpp"
#include "jit/schedule/devices.hpp"
#include "jit/schedule/guarded_loads.hpp"
#include "jit/schedule/products.hpp"
#include "jit/schedule/streams.hpp"
#include "jit/schedule/work.hpp"

namespace accy::jit {
namespace {

/// Rows that are read in place each take a general register.
constexpr int most_rows_in_place = 8;
constexpr int tallest_tile = 1024;
/// Fewer results that lie together are not worth a batch of their own.
constexpr std::int64_t shortest_run = 64;
/// A total takes at most so many blocks of the depth, one after the other, which bounds its rounding error.
constexpr std::int64_t most_blocks = 1024;
/// Rows of the right factor that are shorter than this are not divided, since memory streams best in long runs.
constexpr int streaming_bytes = 16 << 10;
/// Of the rows of a right factor that a keen prefetcher follows side by side.
constexpr int shortest_followed_bytes = 2 << 10;
/// Up to this depth, a trip through scratch memory would be much of a sum's time.
constexpr std::int64_t deepest_shallow = 64;
/// Of a block of a product with few columns, whose right factor then stays in the first-level cache.
constexpr int thin_depth = 128;
/// A shy prefetcher gets up to speed in a run of this length, and follows so many at once.
constexpr int streamed_row_bytes = 2 << 10;
constexpr int most_followed_runs = 32;
/// Of an epilogue that may be emitted once for each vector of a part.
constexpr int dearest_repeated_epilogue = 6;

/// Of the right factor, which stay in the second-level cache. The left factor is loaded again for each such block.
std::int64_t block_bytes(const DeviceProfile& profile, std::int64_t depth) {
  const std::int64_t usual = std::clamp<std::int64_t>(profile.l2_bytes / 4, 128 << 10, 256 << 10);
  if (!profile.supports(Feature::dear_loads) || depth <= deepest_shallow) return usual;
  return std::clamp(profile.l2_bytes * 2 / 5, usual, 2 * usual);
}

class Scheduler {
 public:
  Scheduler(Launch launch, const ScheduleContext& context)
      : launch_(std::move(launch)),
        schedule_(launch_.schedule),
        product_(schedule_.product.value()),
        context_(context),
        tuning_(context.tuning),
        work_(measure(launch_.stage)),
        batches_(extent(batch_axis)),
        rows_(extent(row_axis)),
        columns_(extent(column_axis)),
        depth_(extent(depth_axis)),
        bytes_(std::max(size_of(launch_.stage[product_.sum].dtype), 4)),
        lanes_(context.profile.vector_bytes / bytes_),
        // Three quarters of the vector registers.
        sums_(context.profile.vector_bytes >= 64 ? 24 : 12),
        block_elements_(block_bytes(context.profile, depth_) / bytes_),
        tasks_(launch_, work_, lanes_, context) {
    schedule_.skeleton = Skeleton::cpu_product;
    schedule_.lanes = lanes_;
    schedule_.prefetch = work_.bytes_read > static_cast<double>(context.profile.l2_bytes);
  }

  std::vector<Launch> run(Temporaries& temporaries) {
    find_runs();
    const bool takes_panels = rows_ > few_rows && columns_ > std::int64_t{4} * lanes_;
    const std::int64_t splits = takes_panels ? fit_packed() : fit_streams();
    // Vectors that are narrower than a line leave the hardware time enough to follow by itself.
    product_.fetches_panels = product_.right.packed &&
                              schedule_.lanes * size_of(launch_.stage[product_.sum].dtype) >= cache_line &&
                              !has(Feature::dear_loads);
    product_.shallow = is_shallow() && !product_.dots && depth_ <= product_.tile.depth;
    product_.fetches_below = product_.shallow && takes_panels && has(Feature::shy_prefetcher) &&
                             should_stream(work_.bytes_written, context_);
    product_.single = product_.shallow && rows_ <= product_.part.rows && columns_ <= product_.part.columns;
    std::vector<Launch> launches = finish_product(
        launch_, std::max(splits, divide_up(depth_, most_blocks * product_.tile.depth)), context_, temporaries);
    tasks_.group_short_tiles(launches.front());
    return launches;
  }

 private:
  [[nodiscard]] std::int64_t extent(std::size_t axis) const { return launch_.stage.axes[axis].extent.value; }
  [[nodiscard]] bool has(Feature feature) const { return context_.profile.supports(feature); }
  [[nodiscard]] int depth_or(int usual) const { return std::max(tuned_or(tuning_.tile, 1024, usual), 16); }
  /// The columns of the right factor that stay in the second-level cache.
  [[nodiscard]] int cached_columns(int depth, int step) const {
    return static_cast<int>(std::max<std::int64_t>(block_elements_ / depth / step, 1)) * step;
  }
  /// The fewer the rows, the longer a run can be while its totals stay near.
  [[nodiscard]] std::int64_t streaming_columns() const {
    return streaming_bytes / bytes_ * std::max<std::int64_t>(4 / rows_, 1);
  }
  /// The fewest rows that cover all in as few strips as `most` would.
  [[nodiscard]] int even_rows(int most) const { return static_cast<int>(divide_up(rows_, divide_up(rows_, most))); }
  /// Whether this only reads the right factor, in runs that the core is best left to follow.
  [[nodiscard]] bool leaves_runs_to_core() const { return rows_ == 1 && has(Feature::keen_prefetcher); }
  [[nodiscard]] bool is_plain(const Factor& factor) const {
    const Term* load = plain_load(launch_.stage, factor);
    return load != nullptr && load->dtype == launch_.stage[product_.sum].dtype;
  }

  [[nodiscard]] bool is_gathered(const Factor& factor) const {
    const Term* load = plain_load(launch_.stage, factor);
    return load != nullptr && std::abs(launch_.stage.factor(load->operands[0], column_axis).value) > 1;
  }

  [[nodiscard]] bool is_shallow() const {
    const Stage& stage = launch_.stage;
    int cost = 0;
    for (const Term& term : stage.terms) {
      if (has_axis(term.axes, depth_axis) || term.kind == TermKind::reduce) continue;
      if (term.kind == TermKind::loop || term.kind == TermKind::bounded) return false;
      cost += term.kind == TermKind::compute ? ir::info(term.op).cost : int{term.kind == TermKind::load};
    }
    const TermId position = stage.stores.front().position;
    return depth_ <= deepest_shallow && cost <= dearest_repeated_epilogue && stage.stores.size() == 1 &&
           stage.is_affine(position) && stage.factor(position, column_axis) == Size{1};
  }

  /// Columns that are several axes in the right factor, as an image's are, lie evenly only within the innermost.
  void find_runs() {
    const Stage& stage = launch_.stage;
    const TermId load = main_load(stage, product_.right.term);
    if (load == no_term) return;
    // Vectors along such a depth would be gathered.
    if (has_axis(stage.uneven_axes(stage[load].operands[0]), depth_axis)) product_.right.along_depth = false;
    std::int64_t length = 0;
    for (const TermId quotient : quotients_of(stage, column_axis))
      length = std::gcd(length, stage[quotient].amount.value);
    if (length >= 4 && !product_.right.along_depth) product_.run_length = {length, false};
  }

  /// A depth of channels and windows meets each place of the window once in every channel.
  void find_period() {
    const Stage& stage = launch_.stage;
    std::int64_t period = 1;
    for (const TermId quotient : quotients_of(stage, depth_axis)) {
      period = std::lcm(period, stage[quotient].amount.value);
      if (2 * period > std::min<std::int64_t>(depth_, product_.tile.depth)) return;
    }
    const TermId guard = stage[main_load(stage, product_.right.term)].operands[1];
    if (period > 1 && (guard == no_term || repeats_along_depth(stage, guard, period)))
      product_.period = {period, false};
  }

  [[nodiscard]] bool is_tall() const { return rows_ >= std::int64_t{8} * sums_; }
  [[nodiscard]] int rows_beside(int vectors) const { return is_tall() ? sums_ / vectors : even_rows(sums_ / vectors); }

  /// Of a packed part. Where loads are dear, those that take the fewest instructions, padding included.
  [[nodiscard]] int choose_vectors() const {
    const int most = sums_ == 24 ? 4 : 3;
    if (tuning_.lanes != 0 || !has(Feature::dear_loads)) return std::clamp(tuning_.lanes, 2, most);
    const auto instructions = [&](int vectors) {
      const int rows = rows_beside(vectors);
      return static_cast<double>(divide_up(rows_, rows)) * static_cast<double>(divide_up(columns_, vectors * lanes_)) *
             (rows * vectors + rows + vectors);
    };
    return std::ranges::min({most, 3, 2}, {}, instructions);
  }

  /// Both factors are packed. Gives the splits of the depth.
  std::int64_t fit_packed() {
    const int vectors = choose_vectors();
    const int depth = depth_or(depth_ <= deepest_shallow ? deepest_shallow : 1024 / bytes_);
    product_.left.packed = product_.right.packed = true;
    product_.part = {rows_beside(vectors), vectors * lanes_, 8};
    // Eight sums keep the multipliers busy.
    product_.short_rows = is_tall() ? static_cast<int>(divide_up(8, vectors)) : 0;
    product_.tile = {tallest_tile, cached_columns(depth, product_.part.columns), depth};
    if (product_.run_length != Size{0}) find_period();
    return tasks_.divide_packed();
  }

  void shape_dots() {
    const int rows = even_rows(6);
    const bool takes_many_runs = has(Feature::shy_prefetcher) || (depth_ > 4096 && !leaves_runs_to_core());
    const int usual = rows == 1 && takes_many_runs ? 8 : sums_ == 24 || rows <= 2 ? 4 : 2;
    product_.dots = product_.left.packed = true;
    product_.part = {rows, std::min(rows == 1 ? tuned_or(tuning_.unroll, 8, usual) : usual, lanes_), lanes_};
    // Later strips find the right factor in the cache.
    const int depth = rows < rows_ ? 512 : rows == 1 ? 8192 : 2048;
    product_.tile = {few_rows, rows < rows_ ? cached_columns(depth, lanes_) : 4096, depth};
    // With one row and vectors narrower than a line, asking early takes more of the loads' time than it saves.
    if (leaves_runs_to_core() || (rows == 1 && context_.profile.vector_bytes < cache_line)) schedule_.prefetch = false;
  }

  /// With few columns. A shy prefetcher has to follow a tall left factor that is read in place: along its rows that
  /// takes long runs, and across them few.
  [[nodiscard]] int thin_block_depth() const {
    if (!has(Feature::shy_prefetcher) || rows_ <= 4 * few_rows || product_.left.packed) return thin_depth;
    if (product_.left.along_depth) return streamed_row_bytes / bytes_;
    return rows_ * bytes_ >= streamed_row_bytes ? most_followed_runs : thin_depth;
  }

  /// Few rows or few columns. Either way most of the time goes into reading one factor, so that is not packed.
  void shape_thin() {
    schedule_.lanes = std::max(power_above(columns_, lanes_), 2);
    product_.right.packed = product_.right.along_depth || (rows_ > few_rows && product_.run_length != Size{0}) ||
                            rows_ > (is_plain(product_.right) ? 4 : 1) * few_rows ||
                            (rows_ > most_rows_in_place && is_gathered(product_.right));
    if (!product_.right.packed) product_.run_length = {0};
    // Asking for all of the next block during the first strip would hold up a core that depends on requests.
    product_.shares_requests = has(Feature::shy_prefetcher) && sums_ == 24 && rows_ > few_rows &&
                               !product_.right.packed && columns_ > lanes_ && depth_ > thin_depth &&
                               4 * work_.bytes_read > static_cast<double>(context_.profile.last_level_bytes);
    product_.left.packed = !is_plain(product_.left) || product_.shares_requests;
    const int widest = sums_ == 24 || rows_ <= 2 ? 4 : 3;
    const int beside_rows = sums_ / even_rows(std::min(most_rows_in_place, sums_ / 2));
    const auto needed = static_cast<int>(std::min<std::int64_t>(divide_up(columns_, schedule_.lanes), widest + 1));
    const int vectors = needed <= widest ? needed : std::clamp(beside_rows, 2, widest);
    // Each turn of the innermost loop also fetches some of what is packed next, which one step is too short to hide.
    const int steps = product_.right.packed && depth_ > deepest_shallow ? 4 : product_.shares_requests ? 2 : 1;
    // Given 32 vector registers, LLVM would load for all of those steps first, and spill the sums.
    product_.keeps_order = steps > 1 && !product_.left.packed && sums_ == 24;
    product_.part = {even_rows(std::min(most_rows_in_place, sums_ / vectors)), vectors * schedule_.lanes, steps};

    // A wide block has as many rows as the hardware follows well at a time.
    const bool is_wide = columns_ > 4 * lanes_ && !product_.right.packed;
    product_.followed = is_wide && leaves_runs_to_core() && columns_ * bytes_ >= shortest_followed_bytes;
    const int runs = depth_ <= 16 || product_.followed ? 16 : rows_ <= 2 && !has(Feature::shy_prefetcher) ? 4 : 8;
    const int depth = is_wide ? tuned_or(tuning_.tile, 64, runs) : depth_or(thin_block_depth());
    // A keen prefetcher follows each load of the code by itself, so each row gets its own.
    if (product_.followed) product_.part.depth = std::min(depth, runs);
    product_.tile = {
        rows_ <= few_rows ? static_cast<int>(few_rows) : tallest_tile,
        columns_ <= 4 * lanes_ ? 2 * product_.part.columns : cached_columns(std::max(depth, 32), product_.part.columns),
        depth};
    if (is_wide && rows_ <= few_rows) {
      const auto run = static_cast<int>(round_up(streaming_columns(), product_.part.columns));
      product_.tile.columns = std::max(product_.tile.columns, run);
    }
    if (product_.run_length != Size{0}) find_period();
    schedule_.ragged = columns_ % product_.part.columns != 0;
    choose_thin_requests();
  }

  void choose_thin_requests() {
    const bool is_missed =
        schedule_.ragged || (has(Feature::shy_prefetcher) && batches_ > 1 && columns_ * bytes_ >= cache_line);
    product_.fetches_beyond = schedule_.prefetch && is_missed && columns_ <= 4 * lanes_ && is_shallow() &&
                              misses_masked_accesses(context_.profile);
    product_.fetches_rows = !product_.fetches_beyond && !has(Feature::shy_prefetcher);
    const bool fetches_batches = product_.fetches_beyond && batches_ > 1 && !product_.right.packed;
    product_.fetches_to_transpose = product_.right.along_depth && rows_ <= 2 * few_rows && depth_ <= deepest_shallow;
    schedule_.prefetch = schedule_.prefetch &&
                         (depth_ > product_.tile.depth || fetches_batches || product_.fetches_to_transpose) &&
                         !product_.followed;
  }

  /// Few rows or few columns. Gives the splits of the depth.
  std::int64_t fit_streams() {
    const bool takes_dots =
        rows_ <= few_rows && product_.right.along_depth && depth_ >= std::int64_t{rows_ == 1 ? 2 : 4} * lanes_;
    takes_dots ? shape_dots() : shape_thin();
    return tasks_.divide_thin(product_.right.along_depth ? lanes_ : streaming_columns());
  }

  Launch launch_;
  Schedule& schedule_;
  Product& product_;
  const ScheduleContext& context_;
  const Tuning& tuning_;
  Work work_;
  std::int64_t batches_;
  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t depth_;
  int bytes_;  ///< Of a lane.
  int lanes_;
  int sums_;  ///< The vectors of a part.
  std::int64_t block_elements_;
  ProductTasks tasks_;
};

}  // namespace

std::optional<std::vector<Launch>> schedule_product_for_cores(const Stage& stage, const ScheduleContext& context,
                                                              Temporaries& temporaries) {
  if (context.profile.supports(Feature::workgroups)) return std::nullopt;
  std::optional<ProductAxes> axes = find_product(stage, context.fit);
  if (!axes || axes->columns.empty()) return std::nullopt;
  const std::int64_t rows = extent_of(stage, axes->rows).value;
  const std::int64_t columns = extent_of(stage, axes->columns).value;
  const std::int64_t depth = extent_of(stage, axes->depth).value;
  // Where the extents of tiny matrices are fixed, the skeletons of rows hold several matrices in one vector.
  const Size points = extent_of(stage, axes->rows) * extent_of(stage, axes->columns) * extent_of(stage, axes->depth);
  if ((rows == 1 && depth < 32) || points.value <= (points.fixed ? 64 : 16)) return std::nullopt;
  // Lanes that held so few columns would be mostly empty. Results are then scattered, which a long depth repays.
  const std::int64_t most_columns = depth >= 128 ? std::max(context.profile.vector_bytes / 8, 4) : depth >= 32 ? 4 : 0;
  if (columns <= most_columns && rows > few_rows) std::swap(axes->rows, axes->columns);
  // Results that a vector holds should lie together, unless scattering them costs less than half-empty panels would.
  const std::int64_t enough = std::max(shortest_run, rows > few_rows ? depth / 2 : 0);
  const TermId result = stage.stores.front().position;
  AxisList& outer = axes->columns;
  AxisList inner;
  for (; !outer.empty(); outer.pop_back()) {
    const std::int64_t length = extent_of(stage, inner).value;
    if (length >= enough && stage.factor(result, outer.back()).value != length) break;
    inner.insert(inner.begin(), outer.back());
  }
  axes->batch.insert(axes->batch.end(), outer.begin(), outer.end());
  axes->columns = inner;
  return Scheduler(flatten_product(with_guarded_loads(stage), *axes), context).run(temporaries);
}

}  // namespace accy::jit
