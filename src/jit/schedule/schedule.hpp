// How a stage is spread over groups, threads and vector lanes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <accy/runtime/profile.hpp>

#include "jit/plain_product.hpp"
#include "jit/plan/fusion.hpp"
#include "jit/schedule/product_tiles.hpp"
#include "jit/schedule/schedule_text.hpp"
#include "jit/schedule/tuning.hpp"

namespace accy::jit {

/// A scheduled stage has these four axes. A piece is a run of columns that one group takes.
inline constexpr std::size_t batch_axis = 0;
inline constexpr std::size_t row_axis = 1;
inline constexpr std::size_t column_axis = 2;
inline constexpr std::size_t piece_axis = 3;

enum class Skeleton : std::uint8_t {
  cpu_rows,    ///< Vectors run along each row. A map is the case with no reduction.
  cpu_across,  ///< Vectors hold many rows, and step through the columns.
  gpu_map,
  gpu_tiles,  ///< A map that transposes some of its loads through shared memory.
  gpu_rows,   ///< A team of threads takes each row.
  gpu_relay,  ///< Groups share each row, and pass on their results within the launch.
  gpu_tiled_product,
  gpu_fragment_product,
  gpu_pipelined_product,
  gpu_fragment_attention,
  gpu_pipelined_attention,
  cpu_attention,  ///< Each lane holds a query.
  cpu_decode,     ///< Attention for a few queries, with vectors along the features.
  gpu_attention,
  gpu_decode,
  cpu_scan,
  gpu_scan,
  cpu_stencil,  ///< A map with an interior, where a step takes several rows and checks no index.
  gpu_stencil,
  cpu_scatter,
  gpu_scatter,
  cpu_network,  ///< Sorts short rows, one in each lane.
  gpu_network,  ///< Sorts short rows in shared memory.
  cpu_radix,    ///< Moves each key to its place by one digit.
  gpu_radix,
  cpu_product,
  library_product,  ///< No skeleton, but a call of a vendor's library.
};

/// How a thread adds to an element.
enum class Addition : std::uint8_t {
  plain,  ///< No other thread touches the element.
  atomic,
  flushing,  ///< Atomic, but tiny f32 values go by compare-exchange, since the atomic would flush subnormals.
  exchange,  ///< By compare-exchange on the bits.
  by_words,  ///< A 64-bit integer as two 32-bit atomics and a carry.
};

/// Where the values of a store that accumulates go.
enum class Route : std::uint8_t {
  direct,
  /// Each batch visits every point, and adds only within its own part of the target. The store's extent is a part's.
  owned,
  bins,    ///< Into `tile` bins of the group's own, which it then adds to the target.
  slices,  ///< The same, but the view has a slice of the store's extent for each group, which the group overwrites.
};

struct Scatter {
  Route route = Route::direct;
  Addition to_target = Addition::plain;
  Addition to_bins = Addition::plain;
  int copies = 1;       ///< Of each bin, so that equal indices do not wait for each other.
  bool counts = false;  ///< The value is an integer constant, so bins need only count, in 32 bits.
  bool runs = false;    ///< A thread sums its values for as long as their position stays the same.
};

/// One pass of a radix sort. The second operand of its `sort` term is the digit, and a third is carried along with the
/// key as result 1.
struct Radix {
  int digits = 0;
  bool meets = false;  ///< A subgroup keeps its counters in order by barriers, and not by atomics.
  /// The view that says, for each row, digit and piece, where the first such key goes.
  std::uint32_t starts = 0;
  Size pieces{0};  ///< The stride of the digits in that view.
};

/// A temporary of 32-bit words, cleared before the launch, through which its groups pass on their totals. It
/// starts with the count of groups that have started, and then has a record for each group.
struct Ledger {
  static constexpr int line_words = 32;     ///< Of a cache line. The count has one to itself.
  static constexpr int bits_per_word = 30;  ///< Of a total.

  /// What a record keeps of one part of a total. The rounding error of a sum loses its last bits, so that the two fill
  /// whole words.
  static int kept_bits(DType part, bool is_error) { return (is_error ? 7 : 8) * size_of(part); }

  std::uint32_t view = 0;
  int record_words = 1;
  /// From one record to the next. Records that share a line are written while others poll it, which slows both.
  int pitch = 1;
  /// The looks at a record after which a group works out the missing total itself; 0 if it waits for as long as it
  /// takes.
  int patience = 0;
  /// Unless 0, a group of a GPU asks for the piece that lies so far ahead, which keeps memory busy while it looks back.
  int lead = 0;

  [[nodiscard]] int words_at_once() const { return std::min(record_words, 4); }
};

/// The batches, rows and columns within which a stencil's indices are known to be in range. The ends are exclusive.
struct Interior {
  std::array<Size, 3> begin;
  std::array<Size, 3> end;
  int rows = 1;  ///< A step takes this many. The stores of each kind come point by point, row by row.
};

/// Loads of a stencil's step that lie side by side, and are made as one aligned vector.
struct LoadRun {
  std::vector<TermId> loads{};
  bool interior = false;  ///< As for the stores that need it.
};

/// One of the stencils that a group runs in turn, each over a window of rows and columns. Tile 0 is the map itself.
/// Each later one is a producer, which runs before its reader and stores to view k - 1; the skeleton gives term k - 1
/// the value that moves the window's corner to the start of that view.
struct Tile {
  std::uint32_t reader = 0;
  std::int64_t pitch = 0;        ///< Of its rows in scratch memory, and no less than its columns.
  std::array<Size, 2> extent{};  ///< Of the whole array.
  std::array<Size, 2> size{};    ///< Of the window, which is moved to lie within the array.
  std::array<Size, 2> shift{};   ///< From the corner of the reader's window.
  Interior interior{};
  std::uint32_t first_store = 0;
  std::uint32_t store_count = 0;
};

struct LibraryCall {
  const VendorLibrary* library = nullptr;
  PlainProduct product;
};

/// A larger block would not fit a core's vector registers.
inline constexpr int widest_transposed_block = 16;

/// From one row of a core's transposed tile to the next. An odd number of blocks spreads a column over the cache's
/// sets.
template <class Integer>
Integer transposed_pitch(Integer columns) {
  return ((columns + (widest_transposed_block - 1)) & -widest_transposed_block) | widest_transposed_block;
}

/// Of the rows of a map or a row pipeline, and of a stencil's pieces, whose results go through a buffer.
inline constexpr int most_buffered_columns = 1024;
inline constexpr int longest_buffered_piece = 8192;

struct Schedule {
  Skeleton skeleton = Skeleton::cpu_rows;
  int threads = 1;  ///< In a group.
  int team = 1;     ///< Threads that share a row.
  int lanes = 1;
  int unroll = 1;    ///< Vectors that a thread takes in one step.
  int tile = 0;      ///< The most rows, or rows and columns, of a group's block in scratch memory.
  int depth = 0;     ///< Where lanes hold rows, the columns that a thread takes in a run; 0 if it has no runs.
  int streams = 1;   ///< The places at which a core reads a long row in turn, to keep more of it on its way.
  int planes = 1;    ///< The batches of a stencil that the teams of one group take side by side.
  int subgroup = 1;  ///< Threads that may exchange values by shuffles.
  /// On a GPU, the groups among which the registers of a compute unit are divided. 0 leaves that to the compiler.
  int resident_groups = 0;

  bool across = false;       ///< Lanes hold rows rather than columns.
  bool resident = false;     ///< A row is visited in one step, or through scratch memory, so values outlast a phase.
  bool ragged = true;        ///< The length may not be a whole number of vectors, or of steps if it is one step.
  bool compensated = false;  ///< Sums are so long that the running total carries its rounding error.
  bool narrow = false;       ///< Positions fit in 32 bits.
  bool peeled = false;       ///< Rows start with masked vectors, up to where the first store reaches a cache line.
  bool buffered = false;     ///< Streaming stores collect runs of rows in scratch memory first.
  bool prefetch = false;     ///< The operands outgrow the caches, so a skeleton fetches them in its own way.
  bool backwards = false;    ///< The first group of a map takes its last piece, which is still in the cache.
  bool brief = false;        ///< All groups together are worth only one core. The code does not depend on it.
  /// The loads, and the stores by their places, whose lines rows and stencils on cores fetch early.
  std::vector<TermId> fetched{};
  std::vector<std::uint32_t> fetched_stores{};
  bool fetches_ends = false;       ///< Some of their rows have gaps between them, and so end in a line of their own.
  std::vector<TermId> transposed;  ///< The loads that go through a tile.
  int tile_room = 0;               ///< The elements of each such tile on cores.
  std::optional<Ledger> ledger{};  ///< Of a scan that looks back, or of a relay.
  std::optional<Interior> interior{};
  std::vector<Tile> tiles{};  ///< Of a stencil that stages its producers.
  /// Of a stencil on a GPU. Its `lanes` are then neighbouring columns, each with terms and stores of its own.
  std::vector<LoadRun> load_runs{};
  std::optional<Product> product{};
  std::optional<LibraryCall> library{};
  Scatter scatter{};
  Radix radix{};

  Size rows_per_group{1};
  Size row_blocks{1};
  Size piece_length{0};
  Size pieces{1};
  Size lag{0};  ///< Of a relay, in groups. It has that many more groups than pieces.

  [[nodiscard]] std::size_t vector_axis() const { return across ? row_axis : column_axis; }
  [[nodiscard]] bool runs_on_cores() const;
};

std::string to_string(const Schedule& schedule);

class Compiler;

struct ScheduleContext {
  const DeviceProfile& profile;
  std::string_view kernel_name{};
  Fit fit = Fit::this_layout;
  bool reproducible = false;
  const ScheduleText* row_schedule = nullptr;
  const ScheduleText* scan_schedule = nullptr;
  Tuning tuning{};
  bool may_split = true;                ///< Whether the columns of a reduction may be divided among groups.
  bool checks_indices = false;          ///< Whether `x(i, j)` out of range spoils the launch.
  const Compiler* libraries = nullptr;  ///< Whose vendor library may be used, if any.

  /// For a small stage that a scheduler adds, to which no choice made for the stage that it serves applies.
  [[nodiscard]] ScheduleContext for_helper() const {
    return {
        .profile = profile, .kernel_name = kernel_name, .fit = fit, .reproducible = reproducible, .may_split = false};
  }
};

struct Launch {
  Stage stage;
  Schedule schedule;

  [[nodiscard]] std::int64_t groups() const;
};

/// The launches that do the work of a stage, in order, with their accesses described.
std::vector<Launch> schedule(const Stage& stage, const ScheduleContext& context, Temporaries& temporaries);

}  // namespace accy::jit
