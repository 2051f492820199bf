// Fragments are arrays of registers for `mma` and `wgmma`, tile copies go by TMA, and signals are `mbarrier`s.
#include "backends/cuda/matrices.hpp"

#include <string_view>

#include "jit/kir/matrices.hpp"
#include "jit/text.hpp"

namespace accy::backends::cuda {
namespace {

using namespace detail;
using kir::FragmentType;
using kir::Kind;
using kir::payload_of;
using kir::Role;
using Lines = std::vector<std::string>;

/// An `asm` statement that is being put together. Outputs must be bound before inputs.
class Assembly {
 public:
  /// Each gives the placeholder of what it binds.
  std::string bind(std::string_view constraint, std::string_view value) {
    std::string& list = constraint.size() > 1 ? outputs_ : inputs_;
    list += text(list.empty() ? "\"" : ", \"", constraint, "\"(", value, ')');
    return text('%', bound_++);
  }
  std::string bind(std::string_view constraint, std::string_view array, int first, int count) {
    std::string list;
    for (int k = first; k < first + count; ++k) {
      list += text(k > first ? ", " : "", bind(constraint, text(array, '[', k, ']')));
    }
    return text('{', list, '}');
  }

  template <class... Parts>
  [[nodiscard]] std::string finish(const Parts&... parts) const {
    return text("asm volatile(\"", parts..., "\" : ", outputs_, " : ", inputs_, " : \"memory\");");
  }

 private:
  std::string outputs_;
  std::string inputs_;
  int bound_ = 0;
};

std::string_view factor_name(DType element) { return element == DType::f32 ? "tf32" : name_of(element); }

class Translator {
 public:
  Translator(const kir::Kernel& kernel, kir::ValueId id) : kernel_(kernel), id_(id), instruction_(kernel.code[id]) {}

  Lines run() {
    const std::uint64_t payload = instruction_.payload;
    switch (instruction_.kind) {
      case Kind::subgroup_barrier: return {"__syncwarp();"};
      case Kind::copy_async: return {copy_async()};
      case Kind::copy_wait: return {asm_.finish("cp.async.commit_group; cp.async.wait_group ", payload, ';')};
      case Kind::fragment: {
        const auto type = payload_of<FragmentType>(instruction_);
        return {text(type.role == Role::sum ? "f32 v" : "u32 v", id_, '[', type.registers(), "] = {};")};
      }
      case Kind::fragment_load: return fragment_load();
      case Kind::fragment_store: return fragment_store();
      case Kind::fragment_multiply: return {half_product(0), half_product(1)};
      case Kind::fragment_get: return {text("f32 v", id_, " = ", name(0), '[', payload, "];")};
      case Kind::fragment_set: return {text(name(0), '[', payload, "] = ", register_value(), ';')};
      case Kind::signal_expect: {
        const std::string place = signal(0);
        return {asm_.finish("mbarrier.arrive.expect_tx.shared::cta.b64 _, [", place, "], ", payload, ';')};
      }
      case Kind::signal_arrive: return {signal_arrive()};
      case Kind::signal_wait: return {signal_wait()};
      case Kind::tile_copy: return {tile_copy()};
      case Kind::tiles_begin: return {pin(), Assembly().finish("wgmma.fence.sync.aligned;")};
      case Kind::tile_multiply: return {tile_multiply()};
      case Kind::tiles_end: return {asm_.finish("wgmma.commit_group.sync.aligned;")};
      case Kind::tiles_wait: return {Assembly().finish("wgmma.wait_group.sync.aligned ", payload, ';'), pin()};
      default: {
        const bool grows = payload * kernel_.threads * kernel_.resident_groups > 65536;
        return {asm_.finish("setmaxnreg.", grows ? "inc" : "dec", ".sync.aligned.u32 ", payload, ';')};
      }
    }
  }

 private:
  [[nodiscard]] std::string name(std::size_t k) const { return text('v', instruction_.operands[k]); }
  [[nodiscard]] const kir::Instruction& operand(std::size_t k) const { return kernel_.code[instruction_.operands[k]]; }
  [[nodiscard]] FragmentType fragment(std::size_t k) const { return payload_of<FragmentType>(operand(k)); }
  [[nodiscard]] int element_bytes() const { return size_of(kernel_.memories[instruction_.memory].element); }

  /// Of an element of the instruction's memory.
  [[nodiscard]] std::string address(std::string_view index) const {
    return text('m', instruction_.memory, " + (u32)(", index, ") * ", element_bytes(), 'u');
  }
  std::string signal(std::size_t k) { return asm_.bind("r", text("signals + 8u * ", name(k))); }

  std::string copy_async() {
    const std::string to = asm_.bind("r", address(name(0)));
    const std::string from =
        asm_.bind("l", text('m', instruction_.payload, " + (u64)", name(1), " * ", element_bytes()));
    const std::string bytes = asm_.bind("r", text(name(2), " * ", element_bytes()));
    return asm_.finish("cp.async.cg.shared.global [", to, "], [", from, "], 16, ", bytes, ';');
  }

  /// A factor is four blocks of 8 lines by 16 bytes. Those of a left factor go down its rows first, and those of a
  /// right one along the depth.
  Lines fragment_load() {
    const FragmentType type = fragment(0);
    const auto [pitch, by_columns] = payload_of<kir::FragmentLayout>(instruction_);
    const bool left = type.role == Role::left;
    const bool along_depth = left == (by_columns == 0);
    Lines lines;
    if (type.element == DType::f32 && !along_depth) {
      for (int k = 0; k < 4; ++k) {
        const int depth = 4 * (left ? k / 2 : k % 2);
        const int across = 8 * (left ? k % 2 : k / 2);
        Assembly load;
        const std::string to = load.bind("=r", text(name(0), '[', k, ']'));
        const std::string from =
            load.bind("r", address(text(name(1), " + (LANE % 4 + ", depth, ") * ", pitch, " + LANE / 4 + ", across)));
        lines.push_back(load.finish("ld.shared.u32 ", to, ", [", from, "];"));
      }
    } else {
      const std::string_view line = by_columns == 0 ? "LANE % 16" : "(LANE / 16 * 8 + LANE % 8)";
      const std::string_view piece = by_columns == 0 ? "LANE / 16" : "LANE / 8 % 2";
      const std::string to = asm_.bind("=r", name(0), 0, 4);
      const std::string from =
          asm_.bind("r", address(text(name(1), " + ", line, " * ", pitch, " + ", piece, " * ", 16 / element_bytes())));
      lines.push_back(asm_.finish("ldmatrix.sync.aligned.m8n8.x4", along_depth ? "" : ".trans", ".shared.b16 ", to,
                                  ", [", from, "];"));
    }
    // The tensor cores would cut off the low bits.
    for (int k = 0; type.element == DType::f32 && k < 4; ++k) {
      lines.push_back(text(name(0), '[', k, "] = tf32_from_f32(__uint_as_float(", name(0), '[', k, "]));"));
    }
    return lines;
  }

  [[nodiscard]] Lines fragment_store() const {
    const std::uint32_t pitch = payload_of<kir::FragmentLayout>(instruction_).pitch;
    Lines lines;
    for (int k = 0; k < fragment(0).registers(); k += 2) {
      Assembly store;
      const std::string to = store.bind("r", address(text(name(1), " + (LANE / 4 + ", k / 2 % 2 * 8, ") * ", pitch,
                                                          " + LANE % 4 * 2 + ", k / 4 * 8)));
      const std::string pair = store.bind("f", name(0), k, 2);
      lines.push_back(store.finish("st.shared.v2.f32 [", to, "], ", pair, ';'));
    }
    return lines;
  }

  [[nodiscard]] std::string half_product(int half) const {
    const FragmentType type = fragment(1);
    Assembly product;
    const std::string sum = product.bind("+f", name(0), 4 * half, 4);
    const std::string left = product.bind("r", name(1), 0, 4);
    const std::string right = product.bind("r", name(2), 2 * half, 2);
    const std::string_view factor = factor_name(type.element);
    return product.finish("mma.sync.aligned.m16n8k", type.columns, ".row.col.f32.", factor, '.', factor, ".f32 ", sum,
                          ", ", left, ", ", right, ", ", sum, ';');
  }

  [[nodiscard]] std::string register_value() const {
    const FragmentType type = fragment(0);
    if (type.role == Role::sum) return name(1);
    if (type.element == DType::f32) return text("__float_as_uint(", name(1), ')');
    return text(type.element, "_pair(", name(1), ", ", name(2), ')');
  }

  std::string signal_arrive() {
    const std::string place = signal(0);
    if (instruction_.operands.size() == 1) return asm_.finish("mbarrier.arrive.shared::cta.b64 _, [", place, "];");
    const std::string group = asm_.bind("r", name(1));
    return asm_.finish("{ .reg .b32 peer; mapa.shared::cluster.u32 peer, ", place, ", ", group,
                       "; mbarrier.arrive.shared::cluster.b64 _, [peer]; }");
  }

  std::string signal_wait() {
    const std::string place = signal(0);
    const std::string parity = asm_.bind("r", name(1));
    return asm_.finish("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [", place, "], ",
                       parity, "; @!done bra again; }");
  }

  /// The map's third axis steps by 16 bytes, and so reaches every origin.
  std::string tile_copy() {
    const auto [map, to_pair] = payload_of<kir::TileCopy>(instruction_);
    const std::string to = asm_.bind("r", address(name(0)));
    const std::string arrival = signal(1);
    const std::string from = asm_.bind("l", text("&map", map));
    const std::string origin = asm_.bind("r", text("(i32)((u64)", name(2), " / ", 16 / element_bytes(), ')'));
    const std::string line = asm_.bind("r", name(3));
    const std::string along = asm_.bind("r", name(4));
    const std::string groups = to_pair != 0 ? text(", ", asm_.bind("h", "(u16)3")) : "";
    return asm_.finish("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes",
                       to_pair != 0 ? ".multicast::cluster [" : " [", to, "], [", from, ", {", along, ", ", line, ", ",
                       origin, "}], [", arrival, ']', groups, ';');
  }

  /// Keeps the compiler from moving its own uses of the fragments past this point.
  std::string pin() {
    for (std::size_t k = 0; k < instruction_.operands.size(); ++k) {
      asm_.bind(fragment(k).role == Role::sum ? "+f" : "+r", name(k), 0, fragment(k).registers());
    }
    return asm_.finish("");
  }

  /// In units of 16 bytes it holds the address, the step to the next columns and the step of eight lines; then the
  /// kind of swizzle.
  std::string descriptor(std::size_t k, std::uint32_t stride) {
    const std::uint32_t step = std::max(stride * element_bytes() / 16, 1U);
    return asm_.bind("l", text("0x4000004000000000ull | (u32)((m", instruction_.memory, " & 0x3ffff) / 16 + ",
                               step << 16, "u + (u32)", name(k), " / ", 16 / element_bytes(), ')'));
  }

  std::string tile_multiply() {
    const auto product = payload_of<kir::TileProduct>(instruction_);
    const bool from_registers = operand(1).kind == Kind::fragment;
    const std::string sum = asm_.bind(product.overwrites ? "=f" : "+f", name(0), 0, fragment(0).registers());
    const std::string left = from_registers ? asm_.bind("r", name(1), 0, 4) : descriptor(1, 0);
    const std::string right = descriptor(2, product.right_stride);
    std::string orders;
    if (product.element != DType::f32) {
      orders = text(from_registers ? "" : product.left_across ? ", 1" : ", 0", product.right_across ? ", 1" : ", 0");
    }
    const std::string_view factor = factor_name(product.element);
    return asm_.finish("wgmma.mma_async.sync.aligned.m64n", fragment(0).columns, 'k', 32 / element_bytes(), ".f32.",
                       factor, '.', factor, ' ', sum, ", ", left, ", ", right, product.overwrites ? ", 0" : ", 1",
                       ", 1, 1", orders, ';');
  }

  const kir::Kernel& kernel_;
  kir::ValueId id_;
  const kir::Instruction& instruction_;
  Assembly asm_;
};

}  // namespace

Lines matrix_statements(const kir::Kernel& kernel, kir::ValueId id) { return Translator(kernel, id).run(); }

Lines signal_statements(const kir::Kernel& kernel) {
  const kir::Pipeline& pipeline = kernel.pipeline;
  Lines lines{"if (threadIdx.x == 0) {"};
  lines.reserve(pipeline.signals.size() + 4);
  for (std::size_t k = 0; k < pipeline.signals.size(); ++k) {
    Assembly start;
    const std::string place = start.bind("r", text("signals + ", 8 * k));
    lines.push_back("  " + start.finish("mbarrier.init.shared::cta.b64 [", place, "], ", pipeline.signals[k], ';'));
  }
  lines.push_back("  " + Assembly().finish("fence.mbarrier_init.release.cluster;"));
  lines.emplace_back("}");
  lines.push_back(runs_in_pairs(kernel) ? Assembly().finish("barrier.cluster.arrive; barrier.cluster.wait;")
                                        : "__syncthreads();");
  return lines;
}

}  // namespace accy::backends::cuda
