// How the back end shares a GPU with an application that calls CUDA itself.
#include <array>

#include "backends/cuda/api.hpp"
#include "backends/cuda/backend.hpp"
#include "backends/cuda/stream.hpp"
#include "backends/errors.hpp"
#include "backends/kernels.hpp"
#include "backends/support.hpp"

namespace accy::test {
namespace {

namespace cuda = backends::cuda;

class CudaDriver : public ::testing::Test {
 protected:
  void SetUp() override {
    try {
      driver_ = backends::cuda_backend().open(0);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::device_unavailable) throw;
      GTEST_SKIP() << error.what();
    }
    api_ = std::make_unique<cuda::Api>(cuda::open_api());
  }

  bool runs_a_kernel(jit::Stream& stream, ArtifactFormat format) {
    const auto code = driver_->load(compile(driver_->compiler(), advance(2), {.format = format}).binary);
    std::array<std::uint32_t, 2> cells{1, 1};
    const DeviceBuffer buffer(*driver_, sizeof cells);
    const std::uint64_t words[] = {buffer.address()};
    stream.upload(buffer.address(), std::as_bytes(std::span(cells)));
    stream.launch(*code, 1, words);
    stream.mark(false)->wait();
    stream.download(std::as_writable_bytes(std::span(cells)), buffer.address());
    return cells == std::array<std::uint32_t, 2>{4, 5};
  }

  CUctx_st* current() {
    CUctx_st* context = nullptr;
    api_->check(api_->context_current(&context), "find the current context");
    return context;
  }

  std::unique_ptr<jit::Driver> driver_;
  std::unique_ptr<cuda::Api> api_;
};

TEST_F(CudaDriver, RunsCubinsAndPtxAndLeavesNoContextCurrent) {
  EXPECT_TRUE(runs_a_kernel(*driver_->new_stream(), ArtifactFormat::cubin));
  EXPECT_TRUE(runs_a_kernel(*driver_->new_stream(), ArtifactFormat::ptx));
  EXPECT_EQ(current(), nullptr);
}

TEST_F(CudaDriver, BorrowsAStreamOfThePrimaryContext) {
  cuda::Context primary{*api_, nullptr};
  api_->check(api_->context_retain(&primary.handle, 0), "open the device");
  const cuda::ContextScope scope(primary);
  CUstream_st* own = nullptr;
  api_->check(api_->stream_create(&own, cuda::StreamFlags::non_blocking), "create a stream");
  const auto stream = driver_->new_stream();
  for (CUstream_st* handle : {static_cast<CUstream_st*>(nullptr), own}) {
    cuda::divert(*stream, handle);
    EXPECT_EQ(cuda::handle_of(*stream), handle);
    EXPECT_TRUE(runs_a_kernel(*stream, ArtifactFormat::cubin));
  }
  cuda::divert(*stream, std::nullopt);
  EXPECT_EQ(current(), primary.handle);
  EXPECT_EQ(api_->stream_destroy(own), cuda::Status::success);
  EXPECT_TRUE(runs_a_kernel(*stream, ArtifactFormat::cubin));
}

TEST_F(CudaDriver, RefusesWhatIsNotCode) {
  const jit::Binary binary{.artifact = {ArtifactFormat::cubin, std::string(256, 'x')}, .entry = "absent"};
  EXPECT_TRUE(fails_with(ErrorCode::invalid_artifact, "load a kernel", [&] { return driver_->load(binary); }));
}

}  // namespace
}  // namespace accy::test
