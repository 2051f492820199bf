// What a kernel reads and writes, as a constant that needs no e-graph and no device.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <accy/ir/dtype.hpp>
#include <accy/ir/program.hpp>
#include <accy/ir/threads.hpp>

namespace accy {

enum class Access : std::uint8_t { read, write, read_write, workgroup };

struct BufferDescriptor {
  std::string_view name;
  Access access = Access::read;
  DType dtype = DType::f32;
  std::uint64_t count = 0;  ///< Elements, or 0 when that is known only at run time.
};

namespace detail {

inline constexpr std::uint64_t saturated_count = ~std::uint64_t{0};

constexpr std::uint64_t saturating_add(std::uint64_t a, std::uint64_t b) {
  return a > saturated_count - b ? saturated_count : a + b;
}

constexpr std::uint64_t saturating_multiply(std::uint64_t a, std::uint64_t b) {
  return b != 0 && a > saturated_count / b ? saturated_count : a * b;
}

constexpr BufferDescriptor describe(const ir::BufferParameter& buffer) {
  std::uint64_t count = 1;
  for (int axis = 0; axis < buffer.rank; ++axis) {
    count = saturating_multiply(count, buffer.extents[axis] == dyn ? 0 : buffer.extents[axis]);
  }
  const Access access = buffer.role == ir::BufferRole::in       ? Access::read
                        : buffer.role == ir::BufferRole::in_out ? Access::read_write
                                                                : Access::write;
  return {buffer.name, access, buffer.dtype, count};
}

/// Fills in one entry for each buffer and each shared array.
constexpr void describe_buffers(const ir::ProgramView& program, BufferDescriptor* next) {
  std::size_t shared = 0;
  for (std::size_t buffer = 0; buffer <= program.buffers.size(); ++buffer) {
    for (; shared < program.shared.size() && program.shared[shared].buffers_before == buffer; ++shared) {
      *next = describe(program.shared[shared].array);
      next++->access = Access::workgroup;
    }
    if (buffer < program.buffers.size()) *next++ = describe(program.buffers[buffer]);
  }
}

}  // namespace detail

/// Refers to its name and its buffers, and owns neither.
struct Descriptor {
  using WorkgroupSize = std::array<std::uint32_t, 3>;

  /// Works out the counts that follow from the buffers.
  static constexpr Descriptor from(std::string_view name, std::span<const BufferDescriptor> buffers,
                                   std::size_t entry_node_count, WorkgroupSize workgroup_size = {256, 1, 1}) {
    std::uint64_t written = 0;
    for (const BufferDescriptor& buffer : buffers) {
      if (buffer.access != Access::write && buffer.access != Access::read_write) continue;
      const std::uint64_t bytes = detail::saturating_multiply(buffer.count, detail::size_of(buffer.dtype));
      written = detail::saturating_add(written, bytes);
    }
    return {name, buffers.size(), buffers, workgroup_size, written, entry_node_count};
  }

  std::string_view name;
  std::size_t buffer_count = 0;
  /// In declared order, then the returned ones. Scalars are not buffers.
  std::span<const BufferDescriptor> buffers;
  WorkgroupSize workgroup_size = {256, 1, 1};
  /// Bytes in the written buffers whose sizes are known, without workgroup memory.
  std::uint64_t rw_bytes_lower_bound = 0;
  /// Top-level statements of the body.
  std::size_t entry_node_count = 0;
};

namespace detail {

constexpr Descriptor descriptor_of(const ir::ProgramView& program, std::span<const BufferDescriptor> buffers) {
  if (!program.is_per_thread()) return Descriptor::from(program.name, buffers, program.statements.size());
  return Descriptor::from(program.name, buffers, ir::count_top_level(program),
                          {program.group.x, program.group.y, program.group.z});
}

}  // namespace detail
}  // namespace accy
