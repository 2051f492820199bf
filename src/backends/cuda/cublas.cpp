// Calls cuBLASLt through entry points declared here, so that neither building nor running needs it. Its matrices lie by
// columns, so it is asked for the transposed product.
#include "backends/cuda/cublas.hpp"

#include <atomic>
#include <map>
#include <mutex>

#include "jit/text.hpp"

namespace accy::backends::cuda {
namespace {

enum class Result : int { success = 0, out_of_memory = 3, not_supported = 15 };
enum class Element : int { f32 = 0, f64 = 1, f16 = 2, bf16 = 14 };
enum class Arithmetic : int { f32 = 68, f64 = 70, tf32 = 77 };
enum class OperationAttribute : int { transposes_a = 3, transposes_b = 4 };
enum class LayoutAttribute : int { batches = 5, batch_stride = 6 };
enum class Wish : int {
  workspace = 1,
  reductions = 3,
  alignment_a = 5,
  alignment_b = 6,
  alignment_c = 7,
  alignment_d = 8
};
/// The other ways to add up the splits of the depth round each to the result's type.
constexpr std::uint32_t in_type_of_sum = 2;

struct Handle;
struct Operation;
struct Layout;
struct Wishes;

struct Offer {
  std::uint64_t algorithm[8];
  std::size_t workspace_bytes;
  Result state;
  float waves;
  int reserved[4];
};

struct Cublas {
  SharedLibrary library;

  std::size_t (*version)() = library["cublasLtGetVersion"];
  const char* (*error_string)(Result) = library["cublasLtGetStatusString"];
  Result (*create)(Handle**) = library["cublasLtCreate"];

  Result (*operation_create)(Operation**, Arithmetic, Element scale) = library["cublasLtMatmulDescCreate"];
  Result (*operation_set)(Operation*, OperationAttribute, const void*,
                          std::size_t) = library["cublasLtMatmulDescSetAttribute"];
  Result (*operation_destroy)(Operation*) = library["cublasLtMatmulDescDestroy"];
  Result (*layout_create)(Layout**, Element, std::uint64_t rows, std::uint64_t columns,
                          std::int64_t pitch) = library["cublasLtMatrixLayoutCreate"];
  Result (*layout_set)(Layout*, LayoutAttribute, const void*,
                       std::size_t) = library["cublasLtMatrixLayoutSetAttribute"];
  Result (*layout_destroy)(Layout*) = library["cublasLtMatrixLayoutDestroy"];
  Result (*wishes_create)(Wishes**) = library["cublasLtMatmulPreferenceCreate"];
  Result (*wishes_set)(Wishes*, Wish, const void*, std::size_t) = library["cublasLtMatmulPreferenceSetAttribute"];
  Result (*wishes_destroy)(Wishes*) = library["cublasLtMatmulPreferenceDestroy"];

  Result (*offers)(Handle*, Operation*, Layout* a, Layout* b, Layout* c, Layout* d, Wishes*, int most, Offer*,
                   int* count) = library["cublasLtMatmulAlgoGetHeuristic"];
  Result (*multiply)(Handle*, Operation*, const void* scale, DevicePointer a, Layout*, DevicePointer b, Layout*,
                     const void* kept, DevicePointer c, Layout*, DevicePointer d, Layout*,
                     const std::uint64_t* algorithm, DevicePointer workspace, std::size_t bytes,
                     CUstream_st*) = library["cublasLtMatmul"];

  /// The workspace is what NVIDIA advises for Hopper.
  jit::VendorLibrary facts{"cuBLASLt", version(), true, 32 << 20};

  void check(Result result) const {
    if (result == Result::success) return;
    const ErrorCode code = result == Result::out_of_memory   ? ErrorCode::out_of_memory
                           : result == Result::not_supported ? ErrorCode::capability_mismatch
                                                             : ErrorCode::internal;
    detail::fail(code, "cuda: cuBLASLt failed: ", error_string(result));
  }

  template <class Object, class Attribute, class Value>
  void set(Result (*setter)(Object*, Attribute, const void*, std::size_t), Object* object, Attribute attribute,
           Value value) const {
    check(setter(object, attribute, &value, sizeof value));
  }
};

constinit std::atomic<const Cublas*> opened{nullptr};

template <class Object>
using Owned = std::unique_ptr<Object, Result (*)(Object*)>;

/// One for each device, which any thread may use. They are never destroyed.
Handle* handle_of(const Cublas& cublas, const Context& context) {
  static constinit std::mutex mutex;
  static auto& handles = *new std::map<CUctx_st*, Handle*>;
  const std::scoped_lock lock(mutex);
  Handle*& handle = handles[context.handle];
  if (handle == nullptr) cublas.check(cublas.create(&handle));
  return handle;
}

Element element_of(DType dtype) {
  switch (dtype) {
    case DType::f16: return Element::f16;
    case DType::bf16: return Element::bf16;
    case DType::f64: return Element::f64;
    default: return Element::f32;
  }
}

class Product final : public jit::Code {
 public:
  Product(const Context& context, const jit::PlainProduct& plain)
      : Code(true),
        plain_(plain),
        is_double_(plain.result.dtype == DType::f64),
        handle_(handle_of(cublas_, context)),
        operation_(operation()),
        a_(layout(plain.right, plain.depth, plain.columns)),
        b_(layout(plain.left, plain.rows, plain.depth)),
        c_(layout(plain.result, plain.rows, plain.columns)) {
    Wishes* made = nullptr;
    cublas_.check(cublas_.wishes_create(&made));
    const Owned<Wishes> wishes(made, cublas_.wishes_destroy);
    cublas_.set(cublas_.wishes_set, made, Wish::workspace, cublas_.facts.workspace_bytes);
    cublas_.set(cublas_.wishes_set, made, Wish::reductions, in_type_of_sum);
    cublas_.set(cublas_.wishes_set, made, Wish::alignment_a, plain.right.alignment);
    cublas_.set(cublas_.wishes_set, made, Wish::alignment_b, plain.left.alignment);
    cublas_.set(cublas_.wishes_set, made, Wish::alignment_c, plain.result.alignment);
    cublas_.set(cublas_.wishes_set, made, Wish::alignment_d, plain.result.alignment);
    int count = 0;
    cublas_.check(
        cublas_.offers(handle_, operation_.get(), a_.get(), b_.get(), c_.get(), c_.get(), made, 1, &offer_, &count));
    if (count == 0) cublas_.check(Result::not_supported);
  }

  void run(CUstream_st* stream, std::span<const std::uint64_t> words) const {
    const auto multiply = [&](auto one, auto zero) {
      const DevicePointer result = words[plain_.result.word];
      return cublas_.multiply(handle_, operation_.get(), &one, words[plain_.right.word], a_.get(),
                              words[plain_.left.word], b_.get(), &zero, result, c_.get(), result, c_.get(),
                              offer_.algorithm, words[plain_.workspace_word], cublas_.facts.workspace_bytes, stream);
    };
    cublas_.check(is_double_ ? multiply(1.0, 0.0) : multiply(1.0F, 0.0F));
  }

 private:
  [[nodiscard]] Owned<Operation> operation() const {
    const Arithmetic arithmetic = is_double_           ? Arithmetic::f64
                                  : plain_.allows_tf32 ? Arithmetic::tf32
                                                       : Arithmetic::f32;
    Operation* made = nullptr;
    cublas_.check(cublas_.operation_create(&made, arithmetic, is_double_ ? Element::f64 : Element::f32));
    Owned<Operation> owned(made, cublas_.operation_destroy);
    cublas_.set(cublas_.operation_set, made, OperationAttribute::transposes_a, int{plain_.right.by_columns});
    cublas_.set(cublas_.operation_set, made, OperationAttribute::transposes_b, int{plain_.left.by_columns});
    return owned;
  }

  [[nodiscard]] Owned<Layout> layout(const jit::PlainMatrix& matrix, int rows, int columns) const {
    const auto [length, lines] = matrix.by_columns ? std::pair(rows, columns) : std::pair(columns, rows);
    Layout* made = nullptr;
    cublas_.check(cublas_.layout_create(&made, element_of(matrix.dtype), length, lines, matrix.pitch));
    Owned<Layout> owned(made, cublas_.layout_destroy);
    cublas_.set(cublas_.layout_set, made, LayoutAttribute::batches, plain_.batches);
    cublas_.set(cublas_.layout_set, made, LayoutAttribute::batch_stride, matrix.batch_stride);
    return owned;
  }

  const Cublas& cublas_ = *opened;
  jit::PlainProduct plain_;
  bool is_double_;
  Handle* handle_;
  Owned<Operation> operation_;
  Owned<Layout> a_;
  Owned<Layout> b_;
  Owned<Layout> c_;
  Offer offer_{};
};

}  // namespace

const jit::VendorLibrary* open_cublas(const std::filesystem::path& nvrtc) {
  static std::once_flag once;
  std::call_once(once, [&] {
    // Both carry the toolkit's major version.
    const SharedLibrary library(nvrtc.parent_path() / ("libcublasLt.so" + nvrtc.extension().native()));
    try {
      opened = library ? new Cublas{library} : nullptr;
    } catch (const Error&) {
      opened = nullptr;
    }
  });
  return opened != nullptr ? &opened.load()->facts : nullptr;
}

std::unique_ptr<jit::Code> prepare_cublas(const Context& context, const jit::PlainProduct& product) {
  const ContextScope scope(context);
  return std::make_unique<Product>(context, product);
}

void run_cublas(const jit::Code& code, CUstream_st* stream, std::span<const std::uint64_t> words) {
  static_cast<const Product&>(code).run(stream, words);
}

}  // namespace accy::backends::cuda
