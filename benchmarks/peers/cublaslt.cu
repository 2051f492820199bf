// The peer of cuBLASLt, with the fastest of the algorithms that its heuristic offers. Its matrices are stored by
// columns, so it is asked for the transposed product.
#include <cublasLt.h>

#include <limits>
#include <map>
#include <memory>
#include <string>

#include "peers/cuda_machine.hpp"

namespace bench {
namespace {

constexpr std::size_t workspace_bytes = 64 << 20;
constexpr int most_algorithms = 8;

void require(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasLtGetStatusString(status));
}

class Product {
 public:
  Product(const Case& which, const Buffers& buffers) : buffers_(buffers) {
    const ProductSizes size(which);
    const bool tf32 = which.workload.find("tf32") != std::string::npos;
    require(
        cublasLtMatmulDescCreate(&operation_, tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F));
    if (size.has_bias) {
      const cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_GELU_BIAS;
      require(cublasLtMatmulDescSetAttribute(operation_, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
      require(
          cublasLtMatmulDescSetAttribute(operation_, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &buffers[2], sizeof(float*)));
    }
    const Format format = which.operands[0].format;
    const cudaDataType type = format == Format::bf16 ? CUDA_R_16BF : format == Format::f16 ? CUDA_R_16F : CUDA_R_32F;
    const auto layout = [&](std::int64_t rows, std::int64_t columns) {
      cublasLtMatrixLayout_t made = nullptr;
      require(cublasLtMatrixLayoutCreate(&made, type, columns, rows, columns));
      const auto batch = static_cast<std::int32_t>(size.batch);
      const std::int64_t stride = rows * columns;
      require(cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch));
      require(
          cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride));
      return made;
    };
    a_ = layout(size.rows, size.depth);
    b_ = layout(size.depth, size.columns);
    c_ = layout(size.rows, size.columns);

    static std::map<std::string, cublasLtMatmulAlgo_t> chosen;
    std::string key = which.workload;
    for (const std::int64_t extent : {size.batch, size.rows, size.columns, size.depth})
      key += " " + std::to_string(extent);
    if (!chosen.contains(key)) chosen[key] = fastest_algorithm();
    algorithm_ = chosen[key];
  }
  Product(const Product&) = delete;
  ~Product() {
    for (const cublasLtMatrixLayout_t layout : {a_, b_, c_}) cublasLtMatrixLayoutDestroy(layout);
    cublasLtMatmulDescDestroy(operation_);
  }

  void run() const { require(run(algorithm_)); }

 private:
  static cublasLtHandle_t handle() {
    static cublasLtHandle_t own = nullptr;
    if (own == nullptr) require(cublasLtCreate(&own));
    return own;
  }

  cublasStatus_t run(const cublasLtMatmulAlgo_t& algorithm) const {
    static char* workspace = nullptr;
    if (workspace == nullptr) check(cudaMalloc(&workspace, workspace_bytes));
    const float one = 1;
    const float zero = 0;
    return cublasLtMatmul(handle(), operation_, &one, buffers_[1], b_, buffers_[0], a_, &zero, buffers_.back(), c_,
                          buffers_.back(), c_, &algorithm, workspace, workspace_bytes, stream());
  }

  cublasLtMatmulAlgo_t fastest_algorithm() const {
    cublasLtMatmulPreference_t preference = nullptr;
    require(cublasLtMatmulPreferenceCreate(&preference));
    require(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes,
                                                 sizeof workspace_bytes));
    cublasLtMatmulHeuristicResult_t offers[most_algorithms];
    int count = 0;
    require(cublasLtMatmulAlgoGetHeuristic(handle(), operation_, b_, a_, c_, c_, preference, most_algorithms, offers,
                                           &count));
    require(cublasLtMatmulPreferenceDestroy(preference));

    cudaEvent_t start = nullptr;
    cudaEvent_t end = nullptr;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    float least = std::numeric_limits<float>::infinity();
    int best = -1;
    for (int k = 0; k < count; ++k) {
      if (run(offers[k].algo) != CUBLAS_STATUS_SUCCESS) continue;
      check(cudaEventRecord(start, stream()));
      for (int repeat = 0; repeat < 3; ++repeat) require(run(offers[k].algo));
      check(cudaEventRecord(end, stream()));
      check(cudaEventSynchronize(end));
      float time = 0;
      check(cudaEventElapsedTime(&time, start, end));
      if (time < least) best = k;
      least = std::min(least, time);
    }
    check(cudaEventDestroy(start));
    check(cudaEventDestroy(end));
    if (best < 0) throw std::runtime_error("cuBLASLt has no algorithm for it");
    return offers[best].algo;
  }

  Buffers buffers_;
  cublasLtMatmulDesc_t operation_ = nullptr;
  cublasLtMatrixLayout_t a_ = nullptr;
  cublasLtMatrixLayout_t b_ = nullptr;
  cublasLtMatrixLayout_t c_ = nullptr;
  cublasLtMatmulAlgo_t algorithm_{};
};

Launch product(const Case& which, const Buffers& buffers) {
  return [product = std::make_shared<Product>(which, buffers)] { product->run(); };
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  CudaMachine gpu;
  Implementations all;
  for (const char* name : {"matmul", "matmul_bf16", "matmul_bf16_gelu", "matmul_f16", "matmul_tf32", "matmul_tf32_gelu",
                           "matrix_vector", "vector_matrix", "few_rows", "long_depth", "batched"}) {
    all[name] = product;
  }
  serve(gpu, all);
}
