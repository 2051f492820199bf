// One statement for each instruction.
//
// Memory is reached through inline PTX alone. That names the address space, width and cache policy of every access, and
// leaves C++ no aliasing rule to apply to memories that overlap.
#include "backends/cuda/emit.hpp"

#include <algorithm>
#include <vector>

#include "backends/cuda/expressions.hpp"
#include "backends/cuda/matrices.hpp"
#include "backends/gpu/needs.hpp"
#include "backends/negations.hpp"
#include "jit/kir/matrices.hpp"
#include "jit/text.hpp"

namespace accy::backends::cuda {

using namespace detail;
using kir::Instruction;
using kir::Kind;
using kir::Op;
using kir::ValueId;

namespace {

/// How a value travels to and from memory. Elements narrower than a register share one.
struct Registers {
  DType type;
  int count;
  int lanes_each;
  std::string suffix;  ///< Of the PTX instruction, such as `.v4.f32`.

  explicit Registers(kir::Type value) {
    const int element_bytes = size_of(value.element);
    const int bytes_each = std::max(element_bytes, std::min(element_bytes * value.lanes, 4));
    type = element_bytes < 4 ? DType::u32 : value.element;
    lanes_each = bytes_each / element_bytes;
    count = value.lanes / lanes_each;
    suffix = text(count > 1 ? text(".v", count) : "", is_float(type) ? ".f" : ".u", 8 * bytes_each);
  }

  /// The placeholders of an `asm` statement, such as `{%1, %2}`.
  [[nodiscard]] std::string placeholders(int first) const {
    std::string out;
    for (int k = 0; k < count; ++k) out += text(k > 0 ? ", %" : "%", first + k);
    return count > 1 ? text('{', out, '}') : out;
  }
};

/// An operand of an `asm` statement.
std::string bound(std::string_view direction, DType type, std::string_view value) {
  const char letter = type == DType::f32 ? 'f' : type == DType::f64 ? 'd' : size_of(type) == 8 ? 'l' : 'r';
  return text('"', direction, letter, "\"(", value, ')');
}

std::string atomic_suffix(const Instruction& instruction) {
  const DType type = instruction.type.element;
  const int width = 8 * size_of(type);
  if (instruction.kind == Kind::compare_exchange) return text(".cas.b", width);
  const char order = is_signed(type) ? 's' : 'u';
  switch (instruction.op) {
    case Op::add: return text(".add.", is_float(type) ? 'f' : 'u', width);
    case Op::minimum: return text(".min.", order, width);
    case Op::maximum: return text(".max.", order, width);
    case Op::bit_and: return text(".and.b", width);
    case Op::bit_or: return text(".or.b", width);
    case Op::bit_xor: return text(".xor.b", width);
    default: return text(".exch.b", width);
  }
}

class Emitter {
 public:
  Emitter(const kir::Kernel& kernel, const jit::Binary& binary, int architecture)
      : kernel_(kernel), binary_(binary), starts_early_(architecture >= first_early_architecture) {}

  std::string run() {
    const bool has_arguments = kernel_.argument_words > 0;
    if (has_arguments) line("struct Arguments { u64 word[", kernel_.argument_words, "]; };");
    const kir::Pipeline& pipeline = kernel_.pipeline;
    if (!pipeline.maps.empty()) line("struct __align__(64) TileMap { u64 word[16]; };");
    std::string parameters = has_arguments ? "const Arguments arguments" : "";
    for (std::size_t k = 0; k < pipeline.maps.size(); ++k)
      parameters += text(", const __grid_constant__ TileMap map", k);
    line("extern \"C\" __global__ void __launch_bounds__(", kernel_.threads,
         kernel_.resident_groups > 0 ? text(", ", kernel_.resident_groups) : "", ") ",
         runs_in_pairs(kernel_) ? "__cluster_dims__(2, 1, 1) " : "", binary_.entry, '(', parameters, ") {");
    ++depth_;
    if (starts_early_)
      line(R"(asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" : : : "memory");)");
    declare_memories();
    for (ValueId id = 0; id < kernel_.code.size(); ++id) statement(id, kernel_.code[id]);
    close("}");
    return std::move(out_);
  }

 private:
  template <class... Parts>
  void line(const Parts&... parts) {
    out_.append(2 * depth_, ' ');
    (append(out_, parts), ...);
    out_ += '\n';
  }

  void open(std::string_view header) {
    line(header);
    ++depth_;
  }

  void close(std::string_view footer) {
    --depth_;
    line(footer);
  }

  static std::string name(ValueId id) { return text('v', id); }
  [[nodiscard]] kir::Type type_of(ValueId id) const { return kernel_.code[id].type; }

  void define(ValueId id, std::string_view value) {
    line(type_name(type_of(id).element), ' ', name(id), " = ", value, ';');
  }

  /// Each memory becomes the integer address of its first element, in its own space.
  void declare_memories() {
    const int alignment = kernel_.pipeline.maps.empty() ? 16 : 1024;
    if (dynamic_shared_bytes(binary_) > 0) {
      line("extern __shared__ __align__(", alignment, ") u8 shared[];");
    } else if (binary_.shared_bytes > 0) {
      line("__shared__ __align__(", alignment, ") u8 shared[", binary_.shared_bytes, "];");
    }
    std::int64_t offset = 0;
    for (std::size_t k = 0; k < kernel_.memories.size(); ++k) {
      const kir::Memory& memory = kernel_.memories[k];
      if (memory.space == kir::Space::global) {
        line("u64 m", k, " = arguments.word[", memory.word, "];");
      } else {
        line("u32 m", k, " = (u32)__cvta_generic_to_shared(shared) + ", offset, "u;");
        offset += padded_bytes(memory);
      }
    }
    if (kernel_.pipeline.signals.empty()) return;
    line("u32 signals = (u32)__cvta_generic_to_shared(shared) + ", offset, "u;");
    for (const std::string& statement : signal_statements(kernel_)) line(statement);
  }

  [[nodiscard]] const kir::Memory& memory_of(const Instruction& access) const {
    return kernel_.memories[access.memory];
  }
  [[nodiscard]] bool is_global(const Instruction& access) const {
    return memory_of(access).space == kir::Space::global;
  }

  [[nodiscard]] std::string address(const Instruction& access) const {
    const DType type = is_global(access) ? DType::u64 : DType::u32;
    const int stride = size_of(memory_of(access).element);
    return bound("", type, text('m', access.memory, " + (", type, ')', name(access.operands[0]), " * ", stride, 'u'));
  }

  [[nodiscard]] std::string qualifiers(const Instruction& access) const {
    if (!is_global(access)) return ".shared";
    if (memory_of(access).coherent) return ".volatile.global";
    // A kernel that starts early is already running when its inputs are written.
    const bool never_changes = memory_of(access).read_only && !starts_early_;
    return text(".global", access.streaming ? ".cs" : "", never_changes ? ".nc" : "");
  }

  /// Lane `lane` of the registers that `vector` names.
  [[nodiscard]] static std::string lane_of(const std::string& vector, kir::Type type, int lane) {
    const int each = Registers(type).lanes_each;
    const int shift = lane % each * 8 * size_of(type.element);
    return text(vector, '[', lane / each, ']', shift > 0 ? text(" >> ", shift) : "");
  }

  void load(ValueId id, const Instruction& access) {
    const Registers registers(access.type);
    const std::string target = access.type.lanes > 1 ? name(id) : text('r', id);
    line(registers.type, ' ', target, '[', registers.count, "];");
    std::string outputs;
    for (int k = 0; k < registers.count; ++k) {
      outputs += text(k > 0 ? ", " : "", bound("=", registers.type, text(target, '[', k, ']')));
    }
    line("asm volatile(\"ld", qualifiers(access), registers.suffix, ' ', registers.placeholders(0), ", [%",
         registers.count, "];\" : ", outputs, " : ", address(access),
         memory_of(access).read_only ? "" : " : \"memory\"", ");");
    if (access.type.lanes == 1) define(id, lane_of(target, access.type, 0));
  }

  void store(const Instruction& access) {
    const Registers registers(access.type);
    std::string inputs = address(access);
    for (int k = 0; k < registers.count; ++k) {
      const std::string value = name(access.operands[1]);
      const std::string part = access.type.lanes > 1 ? text(value, '[', k, ']') : text('(', registers.type, ')', value);
      inputs += text(", ", bound("", registers.type, part));
    }
    line("asm volatile(\"st", qualifiers(access), registers.suffix, " [%0], ", registers.placeholders(1),
         ";\" : : ", inputs, " : \"memory\");");
  }

  /// The cast from f32 to a 16-bit float whose bits a value is, if there is one.
  [[nodiscard]] const Instruction* rounding_of(ValueId id) const {
    const Instruction& bits = kernel_.code[id];
    if (bits.kind != Kind::compute || bits.op != Op::bit_cast) return nullptr;
    const Instruction& cast = kernel_.code[bits.operands[0]];
    return cast.kind == Kind::compute && cast.op == Op::cast && is_half(cast.type.element) ? &cast : nullptr;
  }

  void pack(ValueId id, const Instruction& instruction) {
    const Registers registers(instruction.type);
    const int bytes = size_of(instruction.type.element);
    std::string parts;
    for (int lane = 0; lane < instruction.type.lanes; ++lane) {
      const int position = lane % registers.lanes_each;
      if (lane > 0) parts += position > 0 ? " | " : ", ";
      const Instruction* low = bytes == 2 && position == 0 ? rounding_of(instruction.operands[lane]) : nullptr;
      const Instruction* high = low != nullptr ? rounding_of(instruction.operands[lane + 1]) : nullptr;
      if (high != nullptr && high->type == low->type) {
        parts += text(low->type.element, "_pair(", name(low->operands[0]), ", ", name(high->operands[0]), ')');
        ++lane;
        continue;
      }
      const std::string value = name(instruction.operands[lane]);
      parts +=
          bytes >= 4 ? value : text("(u32)(", integer_dtype(bytes, false), ')', value, " << ", 8 * bytes * position);
    }
    line(registers.type, ' ', name(id), "[] = {", parts, "};");
  }

  void atomic(ValueId id, const Instruction& access) {
    const DType type = access.type.element;
    std::string inputs = address(access);
    std::string placeholders;
    for (std::size_t k = 1; k < access.operands.size(); ++k) {
      inputs += text(", ", bound("", type, name(access.operands[k])));
      placeholders += text(", %", k + 1);
    }
    line(type, ' ', name(id), ';');
    line("asm volatile(\"atom", is_global(access) ? ".global" : ".shared", atomic_suffix(access), " %0, [%1]",
         placeholders, ";\" : ", bound("=", type, name(id)), " : ", inputs, " : \"memory\");");
  }

  void statement(ValueId id, const Instruction& instruction) {
    if (serves_matrices(instruction.kind)) {
      for (const std::string& part : matrix_statements(kernel_, id)) line(part);
      return;
    }
    std::vector<std::string> names;
    names.reserve(instruction.operands.size());
    for (const ValueId operand : instruction.operands) names.push_back(name(operand));
    const DType type = instruction.type.element;
    switch (instruction.kind) {
      case Kind::constant: return define(id, constant(type, instruction.payload));
      case Kind::argument: return define(id, from_bits(type, text("arguments.word[", instruction.payload, ']')));
      case Kind::compute:
        for (std::size_t k = 0; k < names.size(); ++k) {
          // No launch has a third dimension.
          if (negations_.must_hide(instruction, k))
            names[k] = text('(', names[k], " ^ (", type_name(type), ")blockIdx.z)");
        }
        return define(id, expression(instruction, type_of(instruction.operands.back()).element, names));
      case Kind::extract:
        return define(id, lane_of(names[0], type_of(instruction.operands[0]), static_cast<int>(instruction.payload)));
      case Kind::pack: return pack(id, instruction);
      case Kind::load: return load(id, instruction);
      case Kind::store: return store(instruction);
      case Kind::prefetch:
        if (is_global(instruction)) line("asm volatile(\"prefetch.global.L2 [%0];\" : : ", address(instruction), ");");
        return;
      case Kind::atomic:
      case Kind::compare_exchange: return atomic(id, instruction);
      case Kind::local:
      case Kind::get: return define(id, names[0]);
      case Kind::set: return line(names[0], " = ", names[1], ';');
      case Kind::if_begin: return open(text("if (", names[0], ") {"));
      case Kind::if_else: --depth_; return open("} else {");
      case Kind::loop_begin: return open("for (;;) {");
      case Kind::loop_while: return line("if (!", names[0], ") break;");
      case Kind::if_end:
      case Kind::loop_end: return close("}");
      case Kind::group_id: return define(id, "blockIdx.x");
      case Kind::thread_id: return define(id, "threadIdx.x");
      case Kind::barrier: return line("__syncthreads();");
      case Kind::shuffle_from: return define(id, text("__shfl_sync(~0u, ", names[0], ", ", names[1], ')'));
      case Kind::ballot: return define(id, text("__ballot_sync(~0u, ", names[0], ')'));
      case Kind::shuffle_xor:
        return define(id, text("__shfl_xor_sync(~0u, ", names[0], ", ", instruction.payload, ')'));
      default: fail(ErrorCode::internal, "cuda: instruction ", id, " of ", kernel_.name, " was not lowered");
    }
  }

  const kir::Kernel& kernel_;
  Negations negations_{kernel_};
  const jit::Binary& binary_;
  bool starts_early_;
  std::string out_{prelude()};
  std::size_t depth_ = 0;
};

}  // namespace

std::string emit(const kir::Kernel& kernel, const jit::Binary& binary, int architecture) {
  return Emitter(kernel, binary, architecture).run();
}

}  // namespace accy::backends::cuda
