// Digests name users' tuning records, so they may never change.
#include "jit/store/digest.hpp"

#include <gtest/gtest.h>

namespace accy::jit {
namespace {

TEST(Digest, IsBlake3) {
  EXPECT_EQ(to_hex(digest_of({})), "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262");
}

TEST(Digest, CountsWherePartsEnd) {
  EXPECT_EQ(digest_of({"ab", "c"}), digest_of({"ab", "c"}));
  EXPECT_NE(digest_of({"ab", "c"}), digest_of({"a", "bc"}));
  EXPECT_NE(digest_of({"abc"}), digest_of({"abc", ""}));
}

TEST(Digest, FindsTheBuildId) {
  EXPECT_EQ(build_identity().size(), 64U);
  EXPECT_EQ(build_identity().find_first_not_of("0123456789abcdef"), std::string_view::npos);
}

}  // namespace
}  // namespace accy::jit
