// Numbers the extents and scalars of a call, and names programs and sizes for the store.
#include "jit/trace/fields.hpp"

#include <algorithm>
#include <bit>

#include "jit/layout.hpp"
#include "jit/text.hpp"

namespace accy::jit {
namespace {

constexpr int costly = 8;
constexpr Bits short_loop = 64;

/// The buffer and axis of an extent field.
std::pair<const ir::BufferParameter*, std::uint32_t> locate(const Signature& signature, std::uint32_t field) {
  const ir::BufferParameter* buffer = signature.buffers.data();
  for (; field >= buffer->rank; ++buffer) field -= buffer->rank;
  return {buffer, field};
}

}  // namespace

std::size_t extent_field_count(const Signature& signature) {
  std::size_t count = 0;
  for (const ir::BufferParameter& buffer : signature.buffers)
    count += buffer.role != ir::BufferRole::result ? buffer.rank : 0;
  return count;
}

Fields fields_of(const Arguments& arguments) {
  Fields fields;
  for (const Layout& buffer : arguments.buffers) {
    for (const Size extent : buffer.shape) fields.push_back(extent.value);
  }
  fields.insert(fields.end(), arguments.scalars.begin(), arguments.scalars.end());
  return fields;
}

std::vector<ScalarFact> scalar_facts(const Signature& signature, std::span<const Fact> facts) {
  const auto extents = static_cast<std::uint32_t>(extent_field_count(signature));
  std::vector<ScalarFact> scalars;
  for (const auto& [field, value] : facts) {
    if (field >= extents) scalars.push_back({field - extents, value});
  }
  return scalars;
}

Arguments with_fixed_extents(Arguments arguments, std::span<const Fact> facts) {
  std::uint32_t field = 0;
  for (Layout& buffer : arguments.buffers) {
    for (std::size_t axis = 0; axis < buffer.shape.size(); ++axis, ++field) {
      if (std::ranges::count(facts, field, &Fact::field) != 0) fix_extent(buffer, axis);
    }
  }
  return arguments;
}

std::vector<Fact> new_facts(const Signature& signature, std::vector<Fact> facts) {
  const std::size_t extents = extent_field_count(signature);
  std::erase_if(facts, [&](const Fact& fact) {
    if (fact.field >= extents) return false;
    const auto [buffer, axis] = locate(signature, fact.field);
    return buffer->extents[axis] != dyn;
  });
  return facts;
}

std::vector<Fact> without_long_extents(const Signature& signature, std::vector<Fact> facts) {
  const std::size_t extents = extent_field_count(signature);
  std::erase_if(facts, [&](const Fact& fact) { return fact.field < extents && fact.value > short_loop; });
  return facts;
}

bool are_promising(const Program& program, std::span<const Fact> facts) {
  const std::size_t extents = extent_field_count(*program.signature);
  if (std::ranges::any_of(facts,
                          [&](const Fact& f) { return f.field < extents && f.value > 1 && f.value <= short_loop; })) {
    return true;
  }
  std::vector<bool> learned(program.nodes.size());
  for (std::size_t id = 0; id < program.nodes.size(); ++id) {
    const ir::Node& node = program.nodes[id];
    learned[id] = node.op == ir::Op::scalar && std::ranges::count(facts, extents + node.payload, &Fact::field) != 0;
    for (int k = 0; is_elementwise(node.op) && k < info(node.op).arity; ++k) {
      if (!learned[node.operands[k]]) continue;
      if ((node.rank > 0 || program.is_per_thread()) && info(node.op).cost >= costly) return true;
      learned[id] = node.rank == 0;
    }
  }
  return false;
}

std::string to_string(const Signature& signature, std::span<const Fact> facts) {
  const std::size_t extents = extent_field_count(signature);
  std::string out;
  for (const auto& [field, value] : facts) {
    out += out.empty() ? "" : ", ";
    if (field < extents) {
      const auto [buffer, axis] = locate(signature, field);
      out += text(buffer->name, ".shape(", axis, ") == ", value);
    } else {
      const ir::ScalarParameter& scalar = signature.scalars[field - extents];
      out += text(scalar.name, " == ", element_text(scalar.dtype, value));
    }
  }
  return out.empty() ? "none" : out;
}

Digest digest_of(const Program& program) {
  std::string form;
  for (const ir::BufferParameter& buffer : program.signature->buffers) {
    form +=
        text("buffer ", static_cast<int>(buffer.role), " ", buffer.dtype, std::span(buffer.extents, buffer.rank), "\n");
  }
  for (const ir::ScalarParameter& scalar : program.signature->scalars) form += text("scalar ", scalar.dtype, "\n");
  for (const ir::Node& node : program.nodes) {
    form += text(info(node.op).name, " ", node.dtype, " ", node.math, " ", node.payload);
    for (int k = 0; k < info(node.op).arity; ++k) form += text(" ", node.operands[k]);
    form += "\n";
  }
  for (const ir::Statement& s : program.statements) {
    form += text("statement ", static_cast<int>(s.kind), " ", s.buffer, " ", s.target, " ", s.value, "\n");
    if (program.is_per_thread()) form += text(info(s.op).name, s.is_shared ? " shared\n" : "\n");
  }
  if (program.is_per_thread()) {
    const ir::GroupSize group = program.signature->group;
    form += text("group ", group.x, " ", group.y, " ", group.z, "\n");
    for (const auto& [array, position] : program.signature->shared) {
      form += text("shared ", array.dtype, std::span(array.extents, array.rank), "\n");
    }
  }
  return digest_of({form});
}

std::string size_class_of(const Arguments& arguments) {
  std::string out;
  for (const Layout& buffer : arguments.buffers) {
    out += out.empty() ? "" : " ";
    for (std::size_t axis = 0; axis < buffer.shape.size(); ++axis) {
      out += text(axis > 0 ? "x" : "", std::bit_ceil(static_cast<std::uint64_t>(buffer.shape[axis].value)));
    }
    if (buffer.shape.empty()) out += "1";
    if (buffer.shape.size() > 1 && buffer.shape.back().value % 4 != 0) out += "~";
    if (!is_row_major(values_of(buffer.shape), values_of(buffer.strides))) out += "/";
  }
  return out;
}

}  // namespace accy::jit
