// Calls OpenBLAS through entry points declared here, so that neither building nor running needs it.
#include "backends/cpu/blas.hpp"

#include <functional>
#include <string_view>

#include <accy/runtime/error.hpp>

#include "backends/cpu/fork.hpp"
#include "backends/shared_library.hpp"
#include "jit/process/float_mode.hpp"

namespace accy::backends::cpu {
namespace {

enum class Order : int { by_rows = 101 };
enum class Transposition : int { none = 111, transposed = 112 };
enum class Threading : int { none = 0, own_threads = 1, openmp = 2 };

template <class T>
using Gemm = void (*)(Order, Transposition a, Transposition b, int rows, int columns, int depth, T scale, const T*,
                      int pitch_a, const T*, int pitch_b, T kept, T*, int pitch_c);

struct Blas {
  SharedLibrary library;

  Gemm<float> sgemm = library["cblas_sgemm"];
  Gemm<double> dgemm = library["cblas_dgemm"];
  Threading (*threading)() = library["openblas_get_parallel"];
  int (*thread_count)() = library["openblas_get_num_threads"];
  const char* (*configuration)() = library["openblas_get_config"];

  jit::VendorLibrary facts{"OpenBLAS", std::hash<std::string_view>{}(configuration())};
};

const Blas* blas() {
  static const Blas* const opened = []() -> const Blas* {
    const SharedLibrary library("libopenblas.so.0");
    try {
      return library ? new Blas{library} : nullptr;
    } catch (const Error&) {
      return nullptr;
    }
  }();
  return opened;
}

struct Product final : jit::Code {
  explicit Product(const jit::PlainProduct& plain) : Code(true), plain(plain) {}

  template <class T>
  void run(Gemm<T> gemm, std::span<const std::uint64_t> words) const {
    const auto how = [](const jit::PlainMatrix& matrix) {
      return matrix.by_columns ? Transposition::transposed : Transposition::none;
    };
    const auto pitch = [](const jit::PlainMatrix& matrix) { return static_cast<int>(matrix.pitch); };
    for (int batch = 0; batch < plain.batches; ++batch) {
      const auto start = [&](const jit::PlainMatrix& matrix) {
        return reinterpret_cast<T*>(words[matrix.word]) + batch * matrix.batch_stride;
      };
      gemm(Order::by_rows, how(plain.left), how(plain.right), plain.rows, plain.columns, plain.depth, 1,
           start(plain.left), pitch(plain.left), start(plain.right), pitch(plain.right), 0, start(plain.result),
           pitch(plain.result));
    }
  }

  jit::PlainProduct plain;
};

}  // namespace

const jit::VendorLibrary* open_blas(int threads) {
  // The parent may have been opening it at the fork.
  if (is_forked_child() || blas() == nullptr) return nullptr;
  // Its build without threads takes no locks, and OpenMP hangs in a forked child.
  return blas()->threading() == Threading::own_threads && blas()->thread_count() <= threads ? &blas()->facts : nullptr;
}

std::unique_ptr<jit::Code> prepare_blas(const jit::PlainProduct& product) { return std::make_unique<Product>(product); }

void run_blas(const jit::Code& code, std::span<const std::uint64_t> words) {
  const auto& product = static_cast<const Product&>(code);
  const jit::DefaultFloatMode mode;
  product.plain.result.dtype == DType::f32 ? product.run(blas()->sgemm, words) : product.run(blas()->dgemm, words);
}

}  // namespace accy::backends::cpu
