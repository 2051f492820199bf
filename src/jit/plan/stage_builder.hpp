// Gathers stores into one stage, inlining the nodes that they need and fusing the reductions that fit its rows.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "jit/plan/variables.hpp"
#include "jit/plan/views.hpp"

namespace accy::jit {

/// What a stage does not compute itself.
class StageInputs {
 public:
  virtual ~StageInputs() = default;

  /// Where the elements of a `read` are.
  virtual const Layout& buffer(ir::NodeId read) = 0;
  /// Has an earlier stage compute the node into a temporary.
  virtual const Layout& stored(ir::NodeId node) = 0;
  /// Whether an earlier stage has stored the node, or should.
  [[nodiscard]] virtual bool is_stored(ir::NodeId node) const = 0;
};

/// What all stages of a plan are made from.
struct Source {
  const Program& program;
  const Shapes& shapes;
  const Variables& variables;
  Fit fit = Fit::this_layout;
  bool checks_indices = false;  ///< Whether an `element` that reads 0 for being out of range gets a `check`.
};

/// A load from a buffer of the kernel.
struct BufferLoad {
  ir::NodeId read = ir::no_node;
  Place place;
};

/// Index arithmetic stays a position while no part of it is larger than this.
inline constexpr std::int64_t largest_index = std::int64_t{1} << 40U;

/// The op of the `reduce` term for a reduction.
ir::Op combining_op(const ir::Node& node);
inline bool finds_position(ir::Op op) { return op == ir::Op::argmax || op == ir::Op::argmin; }

class StageBuilder {
 public:
  StageBuilder(const Source& source, StageInputs& inputs)
      : program_(source.program),
        shapes_(source.shapes),
        variables_(source.variables),
        checks_indices_(source.checks_indices),
        inputs_(inputs),
        terms_(source.fit) {}

  /// The index of a store of this shape, or nothing when it does not fit the loops of the stage.
  std::optional<Index> admit(const Shape& shape);
  /// The place in `layout` of an element of `target`, a chain of views over it, or `no_node` for the whole.
  Place destination(const Layout& layout, ir::NodeId target, const Index& point);
  /// One element of a node, with `index` broadcast against its shape.
  TermId element(ir::NodeId node, const Index& index);
  /// The same, for a node that the stage must compute itself.
  TermId own_element(ir::NodeId node, const Index& index);
  /// Makes the whole stage the additions of a `scatter_add` into a dense `target`.
  Place accumulate(ir::NodeId scatter, const Layout& target);

  /// Whether a product or an attention has the stage to itself.
  [[nodiscard]] bool holds_product() const;
  [[nodiscard]] Terms& terms() { return terms_; }
  [[nodiscard]] const std::vector<BufferLoad>& loads() const { return loads_; }

 private:
  using Values = std::vector<TermId>;
  /// The next states of a loop, from its counter and its states.
  using Step = std::function<Values(TermId counter, const Values& states)>;

  struct Request {
    ir::NodeId node;
    Index index;
  };
  /// The node, its index, the guard and the values of its free variables: all that a term depends on.
  using Key = std::vector<std::uint32_t>;
  /// A shape whose elements the stage visits once each.
  struct Domain {
    Shape shape;
    Index index;
  };
  /// What is known of a request whose operands are being worked out.
  struct Frame {
    Request request;
    boost::container::static_vector<Request, 3> operands{};
    bool opened = false;
  };

  /// An index into one axis, and whether it was in range; `no_term` if it must have been.
  struct Checked {
    TermId position = no_term;
    TermId inside = no_term;
  };

  /// The product of queries and keys, which an attention looks for while its scores are built.
  struct Scores {
    AxisSet query_axis = 0;
    AxisSet key_axis = 0;
    int level = 0;
    TermId query = no_term;
    TermId key = no_term;
    TermId dot = no_term;
    std::uint64_t payload = 0;
    bool is_taken = false;
  };

  // stage_builder.cpp
  [[nodiscard]] Key key_of(const Request& request) const;
  std::optional<TermId> open(Frame& frame);
  TermId close(const Frame& frame);
  TermId load_stored(const Request& request);
  Values elements(ir::NodeId tuple, const Index& index);
  /// Runs `body` while the binder's variables have these values.
  Values bind(ir::NodeId binder, const Values& values, const std::function<Values()>& body);
  [[nodiscard]] bool knows_sizes() const { return terms_.fit() == Fit::this_layout; }

  // stage_rows.cpp
  std::optional<TermId> open_reduction(Frame& frame);
  TermId close_reduction(const Frame& frame);
  [[nodiscard]] std::optional<AxisSet> rows_of(ir::NodeId node, const Index& index);
  std::optional<Index> fuse(ir::NodeId reduction, const Index& index);
  bool choose_columns(ir::NodeId reduction, AxisSet rows);
  std::optional<Index> fuse_in_order(const Request& request, std::size_t axis, Size extent, bool is_total);
  TermId scanned(const Request& request);
  TermId sorted(const Request& request);

  // stage_products.cpp
  bool claim_stage(const Request& request);
  Values summed_axes(const ir::Node& product);
  TermId factor(const ir::Node& product, int k, const Index& index, const Values& summed);
  TermId multiplied(const ir::Node& product, const Index& index, const Values& summed);
  TermId nested_product(const ir::Node& product, const Index& index, const Values& summed);
  TermId product(const Request& request);
  bool makes_scores(const Request& request);
  Values fused_attention(const ir::Node& node, const Index& index, TermId last_key);
  Values nested_attention(const ir::Node& node, const Index& index, TermId last_key);
  [[nodiscard]] Size key_count(const ir::Node& attend) const;
  TermId attended(const Request& request);

  // stage_indices.cpp
  TermId as_position(TermId term);
  TermId arithmetic(Term term);
  TermId integer(ir::Op op, TermId a, TermId b);
  TermId extent(ir::NodeId node, std::size_t axis);
  Checked check_index(TermId index, ir::NodeId array, std::size_t axis, ir::OutOfRange rule, Fault fault);
  TermId indexed(ir::NodeId id);

  // stage_loops.cpp
  int enter_level();
  Values parameters_like(const Values& values, int level);
  Values close_loop(Term loop, const Values& states, const Values& first, const Values& next);
  [[nodiscard]] bool unrolls(TermId count, std::int64_t body_size) const;
  Values repeat(TermId count, std::int64_t body_size, Values first, const Step& step);
  Values run_loop(ir::NodeId id, const Index& index);
  TermId looped(const Request& request);

  // stage_nested.cpp
  Index index_at(TermId counter, Index index, const Shape& shape, std::uint64_t axes);
  Values reduce_in_loop(const std::vector<ir::NodeId>& reductions, const Index& index, Size count);
  TermId nested_reduction(const Request& request, Size count);
  Values combine(ir::NodeId scan, const Values& left, const Values& right);
  Values nested_scan(ir::NodeId scan, const Index& index);
  TermId nested_sort(ir::NodeId sort, const Index& index);
  TermId nested_scatter(ir::NodeId scatter, const Index& index);

  const Program& program_;
  const Shapes& shapes_;
  const Variables& variables_;
  bool checks_indices_;
  StageInputs& inputs_;
  Terms terms_;
  std::map<Key, TermId> elements_;
  std::map<Key, Values> results_;  ///< Of loops and scans.
  std::map<std::pair<ir::NodeId, std::size_t>, TermId> extents_;
  std::vector<BufferLoad> loads_;
  std::vector<Domain> domains_;
  std::vector<TermId> along_;             ///< The position along each axis.
  ir::NodeId first_fused_ = ir::no_node;  ///< The reduction that divided the axes into rows and columns.
  std::optional<Request> in_order_;  ///< The scan, sort, product or attention that did, and has the stage to itself.
  std::optional<Scores> scores_;
  ir::NodeId own_ = ir::no_node;

  // These describe where in the program the builder is.
  std::map<std::uint64_t, TermId> bound_;  ///< By the variable's payload.
  TermId guard_ = no_term;                 ///< False when the array that is being indexed is empty.
  int level_ = 0;                          ///< Of the next loop.
  std::int64_t copies_ = 1;                ///< How often unrolling repeats what is being built.
};

}  // namespace accy::jit
