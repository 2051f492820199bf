// DLPack's fields, ownership and errors. The scripts in `python` try real producers and consumers.
#include <vector>

#include <accy/interop/dlpack.hpp>
#include <accy/runtime/views.hpp>

#include "dlpack_versioned.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

using Ints = std::vector<int>;

/// A producer's row-major matrix, one element into its buffer.
struct Offer {
  int data[5] = {0, 1, 2, 3, 4};
  std::int64_t shape[2] = {2, 2};
  int deletions = 0;
  DLManagedTensorVersioned managed{
      {1, 3},
      this,
      [](DLManagedTensorVersioned* self) { ++static_cast<Offer*>(self->manager_ctx)->deletions; },
      0,
      {data, {kDLCPU, 0}, 2, {kDLInt, 32, 1}, shape, nullptr, sizeof(int)}};
};

TEST(DLPack, CallsTheDeleterAfterTheLastView) {
  Offer offer;
  auto view = transpose(from_dlpack<int, 2>(&offer.managed));
  EXPECT_EQ(view.to_vector(), (Ints{1, 3, 2, 4}));
  EXPECT_EQ(offer.deletions, 0);
  view = {};
  EXPECT_EQ(offer.deletions, 1);
}

TEST(DLPack, NamesWhatDoesNotFitAndStillCallsTheDeleter) {
  const auto check = [](ErrorCode code, std::string_view words, void (*spoil)(Offer&)) {
    Offer offer;
    spoil(offer);
    EXPECT_TRUE(throws(code, {words}, [&] { return from_dlpack<int, 2>(&offer.managed); }));
    EXPECT_EQ(offer.deletions, 1) << words;
  };
  using enum ErrorCode;
  check(invalid_argument, "DLPack 2", [](Offer& o) { o.managed.version.major = 2; });
  check(invalid_argument, "read-only", [](Offer& o) { o.managed.flags = 1; });
  check(invalid_argument, "are u32, not i32", [](Offer& o) { o.managed.dl_tensor.dtype.code = kDLUInt; });
  check(invalid_argument, "4 lanes", [](Offer& o) { o.managed.dl_tensor.dtype.lanes = 4; });
  check(shape_mismatch, "rank is 1, not 2", [](Offer& o) { o.managed.dl_tensor.ndim = 1; });
  check(invalid_argument, "negative extent", [](Offer& o) { o.shape[0] = -2; });
  check(invalid_argument, "not aligned", [](Offer& o) { o.managed.dl_tensor.byte_offset = 1; });
  check(capability_mismatch, "device type 8", [](Offer& o) { o.managed.dl_tensor.device.device_type = kDLMetal; });
  EXPECT_TRUE(throws(invalid_argument, {"null"}, [] { return from_dlpack<int, 2, DLManagedTensor>(nullptr); }));
}

class Lending : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(Lending);

TEST_P(Lending, KeepsTheMemoryAndSaysThatItIsConst) {
  Tensor<const int, 1> x = flip(tensor(dev(), {1, 2, 3}));
  if (dev().backend() == Backend::vulkan) {
    EXPECT_TRUE(throws(ErrorCode::capability_mismatch, {"copy the tensor to the CPU"},
                       [&] { return to_dlpack<DLManagedTensorVersioned>(x); }));
    return;
  }
  auto* managed = to_dlpack<DLManagedTensorVersioned>(x, dev().new_queue());
  EXPECT_EQ(managed->flags, 1);
  EXPECT_EQ(managed->dl_tensor.data, x.data());
  EXPECT_EQ(managed->dl_tensor.device.device_type, dev().backend() == Backend::cpu ? kDLCPU : kDLCUDA);
  x = {};
  const auto bystander = tensor(dev(), {7, 8, 9});
  EXPECT_EQ((from_dlpack<const int, 1>(managed).to_vector()), (Ints{3, 2, 1}));
  EXPECT_EQ((from_dlpack<int, 0>(to_dlpack<DLManagedTensor>(full<int>(dev(), {}, 5))).item()), 5);
}

}  // namespace
}  // namespace accy::testing
