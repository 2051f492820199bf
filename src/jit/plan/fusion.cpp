// Walks the statements in order, putting each in the open stage when it can and in a new one when it cannot.
//
// Stages read buffers directly. When that turns out to read what an earlier store has replaced, the read is marked for
// a copy, made just before the statement at which it was taken, and the walk starts again.
#include "jit/plan/fusion.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "jit/layout.hpp"
#include "jit/plan/checks.hpp"
#include "jit/plan/cuts.hpp"
#include "jit/plan/product_staging.hpp"
#include "jit/plan/stage_builder.hpp"
#include "jit/plan/staging.hpp"
#include "jit/text.hpp"
#include "limits.hpp"

namespace accy::jit {
namespace {

/// More stores in one stage would run out of registers and argument words.
constexpr std::size_t most_stores = 16;

/// A load or store on a buffer of the kernel.
struct Access {
  std::size_t stage = 0;
  Place place;
  Footprint bytes;
  std::uint32_t time = 0;  ///< The statement of a store, or the token of a load.
  ir::NodeId read = ir::no_node;
};

Footprint footprint_of(const Stage& stage, Place place, const Layout& whole) {
  if (!stage.is_affine(place.position)) return whole.footprint();
  const View& view = stage.views[place.view];
  Footprint bytes(view.offset, size_of(view.dtype));
  for (const auto& [atom, factor] : stage[place.position].summands) {
    bytes.repeat(factor.value * size_of(view.dtype), stage.axes[stage[atom].payload].extent.value);
  }
  return bytes;
}

/// A sort or a scatter moves elements. A check or a loop that waits on data must not meet a value already replaced, as
/// threads that only repeat the work of others may.
bool may_run_in_place(const Stage& stage) {
  return !stage.accumulates() && !stage.has(TermKind::sort) && !stage.has(TermKind::check) && !stage.has_uneven_loops();
}

/// Drops the axes of a reduction or a total that turned out not to be needed.
Stage without_idle_axes(Stage stage) {
  AxisSet used = 0;
  for (const Store& store : stage.stores) used |= stage[store.position].axes;
  if (stage.phase_count() != 0 || (used & stage.columns()) != 0) return stage;
  for (Axis& axis : stage.axes) axis = axis.reduced ? Axis{} : axis;
  return stage;
}

/// Whether each element is loaded only at the point of the stage that then stores it.
bool runs_in_place(const Stage& stage, Place load, Place store) {
  const View& from = stage.views[load.view];
  const View& to = stage.views[store.view];
  const auto same = [](const Summand& a, const Summand& b) {
    return a.atom == b.atom && a.factor.value == b.factor.value;
  };
  if (from.offset != to.offset || size_of(from.dtype) != size_of(to.dtype) ||
      !std::ranges::equal(stage[load.position].summands, stage[store.position].summands, same) ||
      !may_run_in_place(stage)) {
    return false;
  }
  // One thread stores a row's value while others may still need the old one for their columns.
  return (stage[store.position].axes & stage.columns()) != 0 || !stage.has_column_stores();
}

class Walk final : public StageInputs {
 public:
  Walk(const Source& source, const std::vector<Layout>& buffers, const std::vector<bool>& better_stored,
       const std::vector<ir::NodeId>& products, const std::set<ir::NodeId>& copied)
      : source_(source),
        program_(source.program),
        buffers_(buffers),
        shapes_(source.shapes),
        better_stored_(better_stored),
        products_(products),
        fusion_{{}, Temporaries(static_cast<std::uint32_t>(buffers.size()))},
        latest_token_(program_.nodes.size()) {
    for (ir::NodeId id = 0; id < program_.nodes.size(); ++id) {
      const ir::Node& node = program_.nodes[id];
      if (node.op == ir::Op::read) latest_token_[id] = ir::read_token(node);
      for (int k = 0; k < info(node.op).arity; ++k) {
        if (uses_elements(node.op, k)) latest_token_[id] = std::max(latest_token_[id], latest_token_[node.operands[k]]);
      }
    }
    std::multimap<std::uint32_t, ir::NodeId> copies;
    for (const ir::NodeId read : copied) copies.emplace(latest_token_[read], read);
    for (std::uint32_t time = 0; time < program_.statements.size(); ++time) {
      for (auto [copy, end] = copies.equal_range(time); copy != end; ++copy) {
        close_stage();
        stored(copy->second);
      }
      if (program_.statements[time].kind == ir::StatementKind::store) add_statement(time);
    }
    close_stage();
  }

  /// The reads that some stage makes after a later store has run, or while it runs.
  [[nodiscard]] std::vector<ir::NodeId> spoiled_reads() const {
    std::vector<std::vector<const Access*>> by_origin(buffers_.size());  // In order of time, and so of stage.
    for (const Access& store : stores_)
      by_origin[fusion_.stages[store.stage].views[store.place.view].origin].push_back(&store);
    std::vector<ir::NodeId> spoiled;
    for (const Access& load : loads_) {
      const Stage& stage = fusion_.stages[load.stage];
      const auto spoils = [&](const Access* store) {
        return store->bytes.may_overlap(load.bytes) &&
               !(store->stage == load.stage && runs_in_place(stage, load.place, store->place));
      };
      const auto& stores = by_origin[stage.views[load.place.view].origin];
      const auto first = std::ranges::lower_bound(stores, load.time, {}, &Access::time);
      const auto end = std::ranges::upper_bound(first, stores.end(), load.stage, {}, &Access::stage);
      if (std::any_of(first, end, spoils)) spoiled.push_back(load.read);
    }
    return spoiled;
  }

  Fusion take() {
    for (Stage& stage : fusion_.stages) {
      stage = without_idle_axes(prune(stage));
      if (source_.checks_indices && stage.has(TermKind::check)) stage = defer_checks(stage, source_.fit);
    }
    return std::move(fusion_);
  }

  const Layout& buffer(ir::NodeId read) override { return buffers_[ir::read_buffer(program_.nodes[read])]; }

  const Layout& stored(ir::NodeId node) override {
    if (const auto found = stored_.find(node); found != stored_.end()) return found->second;
    const Shape& shape = shapes_.nodes[node];
    const Layout layout = fusion_.temporaries.allocate(program_.nodes[node].dtype, shape);
    const bool scatters = program_.nodes[node].op == ir::Op::scatter_add;
    if (has_work(shape)) {
      StageBuilder builder(source_, *this);
      const Index index = *builder.admit(shape);
      const TermId value =
          scatters ? builder.element(program_.nodes[node].operands[0], index) : builder.own_element(node, index);
      builder.terms().store(builder.terms().place(layout, index), value);
      finish(builder);
      if (better_stored_[node] && !scatters && program_.nodes[node].op != ir::Op::materialize)
        fusion_.chosen_producers.push_back(fusion_.stages.size() - 1);
    }
    if (scatters) accumulate(node, layout);
    return stored_[node] = layout;
  }

  [[nodiscard]] bool is_stored(ir::NodeId node) const override {
    return better_stored_[node] || stored_.contains(node);
  }

 private:
  [[nodiscard]] bool has_work(const Shape& shape) const {
    return source_.fit == Fit::any_layout || element_count(shape).value != 0;
  }

  std::optional<Place> accumulate(ir::NodeId scatter, const Layout& target) {
    if (!has_work(shapes_.nodes[program_.nodes[scatter].operands[2]])) return std::nullopt;
    StageBuilder builder(source_, *this);
    const Place place = builder.accumulate(scatter, target);
    finish(builder);
    return place;
  }

  /// Whether the statement writes each element of its value once, to all of a dense buffer.
  [[nodiscard]] bool fills_densely(const ir::Statement& statement) const {
    const Layout& layout = buffers_[statement.buffer];
    return statement.target == ir::no_node && values_of(layout.shape) == values_of(shapes_.nodes[statement.value]) &&
           (!has_work(layout.shape) || values_of(layout.strides) == values_of(dense_strides(layout.shape)));
  }

  /// Whether the statement's value is a `scatter_add` that can add straight into its buffer.
  [[nodiscard]] bool scatters_directly(const ir::Statement& statement) const {
    return program_.nodes[statement.value].op == ir::Op::scatter_add && source_.fit == Fit::this_layout &&
           !stored_.contains(statement.value) && fills_densely(statement);
  }

  /// Whether the node is what the statement's buffer holds just before it.
  [[nodiscard]] bool is_held(ir::NodeId value, std::uint32_t time) const {
    const ir::Node& node = program_.nodes[value];
    const std::uint32_t buffer = program_.statements[time].buffer;
    return node.op == ir::Op::read && read_buffer(node) == buffer &&
           std::none_of(program_.statements.begin() + read_token(node), program_.statements.begin() + time,
                        [&](const ir::Statement& earlier) { return earlier.buffer == buffer; });
  }

  /// Puts the statement in the open stage, unless that would reorder it with a store that it reads or overwrites.
  bool join(std::uint32_t time, ir::NodeId value) {
    const ir::Statement& statement = program_.statements[time];
    if (!open_stores_.empty() &&
        (open_stores_.size() == most_stores || latest_token_[value] > open_stores_.front().time)) {
      return false;
    }
    // A stage holds one product, and a statement that needs none may have reductions of its own.
    const ir::NodeId product = products_.empty() ? ir::no_node : products_[value];
    if (!open_stores_.empty() && product != open_product_) return false;
    open_product_ = product;
    Layout layout = buffers_[statement.buffer];
    Shape shape = shapes_.statements[time];
    // A product cannot run along axes that a reshape has merged, but a dense buffer can be taken in the earlier shape.
    if (product != ir::no_node && program_.nodes[value].op == ir::Op::reshape && fills_densely(statement)) {
      value = program_.nodes[value].operands[0];
      layout.shape = shape = shapes_.nodes[value];
      layout.strides = dense_strides(shape);
    }
    const auto index = open_->admit(shape);
    if (!index) return false;
    const Place place = open_->destination(layout, statement.target, *index);
    const Footprint bytes = footprint_of(open_->terms().stage(), place, layout);
    for (const Access& earlier : open_stores_) {
      if (program_.statements[earlier.time].buffer == statement.buffer && earlier.bytes.may_overlap(bytes))
        return false;
    }
    open_->terms().store(place, open_->element(value, *index));
    open_stores_.push_back({0, place, bytes, time});
    return true;
  }

  void add_store(std::uint32_t time, ir::NodeId value) {
    if (!has_work(shapes_.statements[time]) || (open_ && join(time, value))) return;
    close_stage();
    open_ = std::make_unique<StageBuilder>(source_, *this);
    join(time, value);
  }

  void add_statement(std::uint32_t time) {
    const ir::Statement& statement = program_.statements[time];
    if (!scatters_directly(statement)) return add_store(time, statement.value);
    if (const ir::NodeId base = program_.nodes[statement.value].operands[0]; !is_held(base, time))
      add_store(time, base);
    close_stage();
    const Layout& target = buffers_[statement.buffer];
    if (const auto place = accumulate(statement.value, target))
      stores_.push_back({fusion_.stages.size() - 1, *place, target.footprint(), time});
  }

  void close_stage() {
    if (!open_) return;
    for (Access& store : open_stores_) {
      store.stage = fusion_.stages.size();
      stores_.push_back(store);
    }
    finish(*open_);
    open_stores_.clear();
    open_.reset();
  }

  void finish(StageBuilder& builder) {
    Stage& stage = builder.terms().stage();
    double rows = 1;
    double columns = 1;
    for (const Axis& axis : stage.axes) (axis.reduced ? columns : rows) *= static_cast<double>(axis.extent.value);
    // No skeleton numbers the multiplications of a product, which are far more than the elements of any operand.
    const double points = builder.holds_product() ? std::max(rows, columns) : rows * columns;
    if (points > limits::launch_points) {
      fail(ErrorCode::limit_exceeded, "call of \"", program_.signature->name, "\": a launch would visit ", points,
           " elements, and the limit is ", limits::launch_points);
    }
    stage.reach = std::max(stage.reach, static_cast<std::int64_t>(points));
    for (const auto& [read, place] : builder.loads()) {
      loads_.push_back(
          {fusion_.stages.size(), place, footprint_of(stage, place, buffer(read)), latest_token_[read], read});
    }
    fusion_.stages.push_back(std::move(stage));
  }

  const Source& source_;
  const Program& program_;
  const std::vector<Layout>& buffers_;
  const Shapes& shapes_;
  const std::vector<bool>& better_stored_;
  const std::vector<ir::NodeId>& products_;  ///< As `stage_products` gives them.
  Fusion fusion_;
  std::vector<std::uint32_t> latest_token_;  ///< Among the reads that each node's elements come from.
  std::map<ir::NodeId, Layout> stored_;
  std::unique_ptr<StageBuilder> open_;
  std::vector<Access> open_stores_;
  ir::NodeId open_product_ = ir::no_node;
  std::vector<Access> loads_;
  std::vector<Access> stores_;
};

/// The reads whose elements some store needs.
std::set<ir::NodeId> live_reads(const Program& program) {
  std::vector<bool> live(program.nodes.size());
  for (const ir::Statement& statement : program.statements) {
    if (statement.kind == ir::StatementKind::store) live[statement.value] = true;
  }
  std::set<ir::NodeId> reads;
  for (auto id = static_cast<ir::NodeId>(program.nodes.size()); id-- > 0;) {
    if (!live[id]) continue;
    const ir::Node& node = program.nodes[id];
    if (node.op == ir::Op::read) reads.insert(id);
    for (int k = 0; k < info(node.op).arity; ++k) {
      if (uses_elements(node.op, k)) live[node.operands[k]] = true;
    }
  }
  return reads;
}

}  // namespace

Layout Temporaries::allocate(DType dtype, const Shape& shape) {
  const std::int64_t count = checked_count("a temporary", values_of(shape));
  if (count > (limits::temporary_bytes - bytes_) / size_of(dtype)) {
    fail(ErrorCode::limit_exceeded, "a temporary of shape ", values_of(shape), " is larger than any memory");
  }
  const std::int64_t offset = bytes_;
  bytes_ += sizes_.emplace_back(round_up(std::max<std::int64_t>(count, 1) * size_of(dtype), 256));
  Layout layout = Layout::dense(dtype, shape, origin_, offset);
  layout.temporary = static_cast<std::uint32_t>(sizes_.size());
  return layout;
}

std::int64_t Temporaries::release(std::uint32_t temporary) {
  bytes_ -= sizes_[temporary - 1];
  return std::exchange(sizes_[temporary - 1], 0);
}

void Fusion::release_result_of(std::size_t stage) {
  const std::uint32_t temporary = stages[stage].views[stages[stage].stores.front().view].temporary;
  const std::int64_t bytes = temporaries.release(temporary);
  for (Stage& each : stages) {
    for (View& view : each.views) view.offset -= view.temporary > temporary ? bytes : 0;
  }
}

Fusion fuse(const Program& program, const Arguments& arguments, const Shapes& shapes, Fit fit, bool checks_indices) {
  std::vector<Layout> buffers = arguments.buffers;
  for (const Shape& shape : shapes.results) {
    const auto origin = static_cast<std::uint32_t>(buffers.size());
    buffers.push_back(Layout::dense(program.signature->buffers[origin].dtype, shape, origin));
  }
  // Code for any layout cannot know what overlaps, so it copies all that it reads if it writes any argument.
  const bool writes_argument = std::ranges::any_of(
      program.statements, [&](const ir::Statement& statement) { return statement.buffer < arguments.buffers.size(); });
  std::set<ir::NodeId> copied =
      fit == Fit::any_layout && writes_argument ? live_reads(program) : std::set<ir::NodeId>{};
  const Variables variables(program);
  const Source source{program, shapes, variables, fit, checks_indices};
  std::vector<bool> better_stored = choose_stored(program, shapes, variables, fit);
  const std::vector<ir::NodeId> products =
      fit == Fit::this_layout ? stage_products(program, shapes, variables, better_stored) : std::vector<ir::NodeId>{};
  add_cuts(program, shapes, variables, fit, better_stored);
  for (;;) {
    Walk walk(source, buffers, better_stored, products, copied);
    const std::vector<ir::NodeId> spoiled = walk.spoiled_reads();
    if (spoiled.empty()) return walk.take();
    const std::size_t before = copied.size();
    copied.insert(spoiled.begin(), spoiled.end());
    if (copied.size() == before)
      fail(ErrorCode::internal, "a copy in \"", program.signature->name, "\" comes too late");
  }
}

}  // namespace accy::jit
