// Turns array nodes, at symbolic indices, into the scalar terms of one stage.
#include "jit/plan/stage_builder.hpp"

#include <algorithm>

#include "jit/text.hpp"
#include "limits.hpp"

namespace accy::jit {

using ir::Op;

std::optional<Index> StageBuilder::admit(const Shape& shape) {
  Index index;
  if (domains_.empty()) {
    for (const Size extent : shape) index.push_back(along_.emplace_back(terms_.new_axis(extent)));
    domains_.push_back({shape, index});
    return index;
  }
  if (terms_.fit() == Fit::any_layout) return std::nullopt;
  for (const Domain& domain : domains_) {
    if (values_of(domain.shape) == values_of(shape)) return domain.index;
  }
  if (in_order_) return std::nullopt;

  // What is left to match is one element for each row.
  const std::vector<Axis>& axes = terms_.stage().axes;
  std::size_t next = 0;
  const auto at_row = [&] {
    while (next < axes.size() && (axes[next].reduced || axes[next].extent.value == 1)) ++next;
    return next < axes.size();
  };
  for (const Size extent : shape) {
    if (extent.value != 1 && (!at_row() || axes[next].extent.value != extent.value)) return std::nullopt;
    index.push_back(extent.value == 1 ? terms_.position({0}) : along_[next++]);
  }
  return at_row() ? std::nullopt : std::optional(index);
}

Place StageBuilder::destination(const Layout& layout, ir::NodeId target, const Index& point) {
  Index index = point;
  for (; target != ir::no_node && program_.nodes[target].op != Op::read; target = program_.nodes[target].operands[0]) {
    index = operand_index(terms_, program_, shapes_, target, index);
  }
  Place place = terms_.place(layout, index);
  if (terms_.fit() != Fit::any_layout) return place;
  // A slice of an axis of one may be empty. Skeletons put a store inside the loops that its position names.
  for (const TermId along : point) {
    if ((terms_[along].axes & ~terms_[place.position].axes) != 0)
      place.position = terms_.position({0}, {{place.position, {1}}, {along, {0, false}}});
  }
  return place;
}

TermId StageBuilder::own_element(ir::NodeId node, const Index& index) {
  own_ = node;
  return element(node, index);
}

StageBuilder::Key StageBuilder::key_of(const Request& request) const {
  Key key{request.node, guard_};
  key.insert(key.end(), request.index.begin(), request.index.end());
  for (const std::uint64_t variable : variables_.free(request.node)) key.push_back(bound_.at(variable));
  return key;
}

TermId StageBuilder::element(ir::NodeId node, const Index& index) {
  const Request root{node, trailing(index, program_.nodes[node].rank)};
  std::vector<Frame> pending{{root}};
  while (!pending.empty()) {
    Frame frame = pending.back();
    pending.pop_back();
    if (elements_.size() > limits::launch_values) {
      fail(ErrorCode::limit_exceeded, "call of \"", program_.signature->name, "\": a launch would work out more than ",
           limits::launch_values, " values for each element; materialize some that are used through many views");
    }
    const Key key = key_of(frame.request);
    if (frame.opened) {
      elements_[key] = close(frame);
    } else if (elements_.contains(key)) {
      continue;
    } else if (const auto term = open(frame)) {
      elements_[key] = *term;
    } else {
      frame.opened = true;
      pending.push_back(frame);
      for (std::size_t k = frame.operands.size(); k-- > 0;) pending.push_back({frame.operands[k]});
    }
  }
  return elements_[key_of(root)];
}

StageBuilder::Values StageBuilder::elements(ir::NodeId tuple, const Index& index) {
  Values values;
  for (const ir::NodeId node : members(program_, tuple)) values.push_back(element(node, index));
  return values;
}

StageBuilder::Values StageBuilder::bind(ir::NodeId binder, const Values& values, const std::function<Values()>& body) {
  // A binder's body never holds the binder, so there are no outer values to put back.
  for (std::uint32_t k = 0; k < values.size(); ++k)
    bound_[ir::variable_payload(binder_number(program_.nodes[binder]), k)] = values[k];
  return body();
}

TermId StageBuilder::load_stored(const Request& request) {
  return terms_.load(terms_.place(inputs_.stored(request.node), request.index), guard_);
}

/// Gives the term, or else lists the operands that `close` needs.
std::optional<TermId> StageBuilder::open(Frame& frame) {
  const auto& [id, index] = frame.request;
  const ir::Node& node = program_.nodes[id];
  const bool is_closed = variables_.is_closed(id);
  if (id != own_ && (inputs_.is_stored(id) || (is_closed && node.op == Op::materialize)))
    return load_stored(frame.request);
  if (const auto& number = shapes_.numbers[id]; number && node.dtype == DType::i64 && node.op != Op::literal &&
                                                knows_sizes() &&
                                                exactly(number->value).within(-largest_index, largest_index)) {
    return terms_.position(*number);
  }
  switch (node.op) {
    case Op::literal: return terms_.constant(node.dtype, node.payload);
    case Op::scalar: return terms_.add({.kind = TermKind::scalar, .dtype = node.dtype, .payload = node.payload});
    case Op::extent: return terms_.position(shapes_.nodes[node.operands[0]][node.payload]);
    case Op::read:
      return terms_.load(loads_.emplace_back(BufferLoad{id, terms_.place(inputs_.buffer(id), index)}).place, guard_);
    case Op::variable: return bound_.at(node.payload);
    case Op::materialize: return element(node.operands[0], index);
    case Op::tabulate: {
      const Index meant = within(terms_, index, shapes_.nodes[id]);
      return bind(id, {meant.begin(), meant.end()}, [&] { return Values{element(node.operands[0], {})}; }).front();
    }
    case Op::element: return indexed(id);
    case Op::project:
      return program_.nodes[node.operands[0]].op == Op::scan ? scanned(frame.request) : looped(frame.request);
    case Op::sort:
    case Op::argsort: return sorted(frame.request);
    case Op::attend: return attended(frame.request);
    case Op::scatter_add:
      return is_closed ? load_stored(frame.request) : nested_scatter(id, within(terms_, index, shapes_.nodes[id]));
    default: break;
  }
  if (info(node.op).op_class == ir::OpClass::product) return product(frame.request);
  if (info(node.op).op_class == ir::OpClass::reduction) return open_reduction(frame);
  if (info(node.op).op_class == ir::OpClass::view) {
    frame.operands.push_back({node.operands[0], operand_index(terms_, program_, shapes_, id, index)});
    return std::nullopt;
  }
  for (int k = 0; k < info(node.op).arity; ++k) {
    frame.operands.push_back({node.operands[k], trailing(index, program_.nodes[node.operands[k]].rank)});
  }
  return std::nullopt;
}

TermId StageBuilder::close(const Frame& frame) {
  const ir::Node& node = program_.nodes[frame.request.node];
  if (info(node.op).op_class == ir::OpClass::reduction) return close_reduction(frame);
  if (info(node.op).op_class == ir::OpClass::view) return elements_[key_of(frame.operands[0])];
  Term term{.kind = TermKind::compute, .op = node.op, .dtype = node.dtype, .math = node.math};
  for (std::size_t k = 0; k < frame.operands.size(); ++k) term.operands[k] = elements_[key_of(frame.operands[k])];
  return arithmetic(std::move(term));
}

}  // namespace accy::jit
