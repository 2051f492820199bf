// Turns the buffers of a call into layouts, and refuses those that a kernel cannot safely write.
#include "jit/plan/arguments.hpp"

#include <algorithm>

#include "jit/text.hpp"

namespace accy::jit {
namespace {

std::string declared_shape(const ir::BufferParameter& parameter) {
  std::string out = "[";
  for (int axis = 0; axis < parameter.rank; ++axis) {
    out += text(axis > 0 ? ", " : "", parameter.extents[axis] == dyn ? "dyn" : text(parameter.extents[axis]));
  }
  return out + "]";
}

Layout layout_of(const Signature& signature, std::uint32_t index, const GivenBuffer& given) {
  const ir::BufferParameter& parameter = signature.buffers[index];
  if (given.address % size_of(parameter.dtype) != 0) {
    fail(ErrorCode::invalid_argument, "call of \"", signature.name, "\": the address of ", parameter.name,
         " is not a multiple of ", size_of(parameter.dtype), ", the size of its elements");
  }
  Layout layout{
      .dtype = parameter.dtype, .origin = index, .alignment = alignment_of(static_cast<std::int64_t>(given.address))};
  for (std::size_t axis = 0; axis < parameter.rank; ++axis) {
    layout.shape.push_back({given.shape[axis], false});
    layout.strides.push_back({given.strides[axis], false});
  }
  for (std::size_t axis = 0; axis < parameter.rank; ++axis) {
    if (parameter.extents[axis] == dyn) continue;
    if (parameter.extents[axis] != given.shape[axis]) {
      fail(ErrorCode::shape_mismatch, "call of \"", signature.name, "\": ", parameter.name, " is declared as ",
           declared_shape(parameter), " but is ", given.shape);
    }
    layout.shape[axis].fixed = true;
  }
  return layout;
}

}  // namespace

Footprint Layout::footprint() const {
  Footprint bytes(offset, size_of(dtype));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].value != 1) bytes.repeat(strides[axis].value * size_of(dtype), shape[axis].value);
  }
  return bytes;
}

void fix_extent(Layout& layout, std::size_t axis) {
  layout.shape[axis].fixed = true;
  const Shape dense = dense_strides(layout.shape);
  for (std::size_t k = 0; k < dense.size(); ++k) {
    if (dense[k].fixed && dense[k].value == layout.strides[k].value) layout.strides[k].fixed = true;
  }
}

std::size_t given_buffer_count(const Signature& signature) {
  return std::ranges::count_if(signature.buffers, [](const auto& b) { return b.role != ir::BufferRole::result; });
}

Arguments bind_arguments(const Signature& signature, std::span<const GivenBuffer> buffers,
                         std::span<const Bits> scalars) {
  Arguments arguments{.scalars = {scalars.begin(), scalars.end()}};
  std::vector<Footprint> bytes;
  for (std::uint32_t index = 0; index < buffers.size(); ++index) {
    const Layout& layout = arguments.buffers.emplace_back(layout_of(signature, index, buffers[index]));
    bytes.push_back(layout.footprint().shifted(static_cast<std::int64_t>(buffers[index].address)));
  }

  const auto written = [&](std::size_t index) { return signature.buffers[index].role != ir::BufferRole::in; };
  const auto describe = [&](std::size_t index) {
    return text(signature.buffers[index].name, " is ", buffers[index].shape, " with strides ", buffers[index].strides);
  };
  for (std::size_t second = 0; second < buffers.size(); ++second) {
    if (written(second) && bytes[second].may_overlap_itself()) {
      fail(ErrorCode::invalid_argument, "call of \"", signature.name,
           "\": the elements of an output may overlap each other: ", describe(second));
    }
    for (std::size_t first = 0; first < second; ++first) {
      if (written(first) && written(second) && bytes[first].may_overlap(bytes[second])) {
        fail(ErrorCode::invalid_argument, "call of \"", signature.name,
             "\": two outputs may overlap: ", describe(first), ", and ", describe(second));
      }
      const bool ranges_meet = bytes[first].begin() < bytes[second].end() && bytes[second].begin() < bytes[first].end();
      const bool matters = written(first) || written(second) || buffers[first].address == buffers[second].address;
      if (!ranges_meet || !matters) continue;
      const std::uint32_t kept = std::min(arguments.buffers[first].origin, arguments.buffers[second].origin);
      const std::uint32_t merged = std::max(arguments.buffers[first].origin, arguments.buffers[second].origin);
      for (Layout& layout : arguments.buffers) {
        if (layout.origin == merged) layout.origin = kept;
      }
    }
  }
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    Layout& layout = arguments.buffers[index];
    layout.offset = static_cast<std::int64_t>(buffers[index].address - buffers[layout.origin].address);
    layout.alignment = arguments.buffers[layout.origin].alignment;
    for (std::size_t axis = 0; axis < layout.shape.size(); ++axis) {
      if (layout.shape[axis].fixed) fix_extent(layout, axis);
    }
  }
  return arguments;
}

}  // namespace accy::jit
