// Gathers stores into one stage, inlining the nodes that they need and fusing the reductions that fit its rows.
#pragma once

#include <map>
#include <optional>
#include <vector>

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
  /// Where the node's elements are, if an earlier stage has stored them.
  [[nodiscard]] virtual const Layout* find_stored(ir::NodeId node) const = 0;
};

/// A load from a buffer of the kernel.
struct BufferLoad {
  ir::NodeId read = ir::no_node;
  Place place;
};

class StageBuilder {
 public:
  StageBuilder(const Program& program, const Shapes& shapes, StageInputs& inputs, Fit fit)
      : program_(program), shapes_(shapes), inputs_(inputs), terms_(fit) {}

  /// The index of a store of this shape, or nothing when it does not fit the loops of the stage.
  std::optional<Index> admit(const Shape& shape);
  /// The place in `layout` of an element of `target`, a chain of views over it, or `no_node` for the whole.
  Place destination(const Layout& layout, ir::NodeId target, Index index);
  /// One element of a node, with `index` broadcast against its shape.
  TermId element(ir::NodeId node, const Index& index);
  /// The same, for a node that the stage must compute itself.
  TermId own_element(ir::NodeId node, const Index& index);

  [[nodiscard]] Terms& terms() { return terms_; }
  [[nodiscard]] const std::vector<BufferLoad>& loads() const { return loads_; }

 private:
  struct Request {
    ir::NodeId node;
    Index index;
    friend bool operator<(const Request& a, const Request& b) {
      return a.node != b.node ? a.node < b.node : a.index < b.index;
    }
  };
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

  std::optional<TermId> open(Frame& frame);
  TermId close(const Frame& frame);
  std::optional<TermId> open_reduction(Frame& frame);
  TermId close_reduction(const Frame& frame);
  std::optional<Index> fuse(ir::NodeId reduction, const Index& index);
  bool choose_columns(ir::NodeId reduction, AxisSet rows);
  TermId load_stored(const Request& request);

  const Program& program_;
  const Shapes& shapes_;
  StageInputs& inputs_;
  Terms terms_;
  std::map<Request, TermId> elements_;
  std::vector<BufferLoad> loads_;
  std::vector<Domain> domains_;
  std::vector<TermId> along_;             ///< The position along each axis.
  ir::NodeId first_fused_ = ir::no_node;  ///< The reduction that divided the axes into rows and columns.
  ir::NodeId own_ = ir::no_node;
};

}  // namespace accy::jit
