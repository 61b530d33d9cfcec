// With TENON_TEST_VECTORS set to "avx2" or "sse2", this program's kernels use no wider vectors.
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace tenon::test {
namespace {

/// Highway gives the better targets the lower bits.
int64_t targets_to_leave_out() {
  const char* name = std::getenv("TENON_TEST_VECTORS");
  if (name == nullptr) {
    return 0;
  }
  return (std::string_view(name) == "avx2" ? HWY_AVX2 : HWY_SSE2) - 1;
}

class NarrowVectors : public testing::Environment {
  void SetUp() override { hwy::DisableTargets(targets_to_leave_out()); }
};

const testing::Environment* const kNarrowVectors =
    testing::AddGlobalTestEnvironment(new NarrowVectors);

TEST(Vectors, AreNoWiderThanAskedFor) {
  EXPECT_EQ(hwy::SupportedTargets() & targets_to_leave_out(), 0);

  // Asking sets the dispatch back to the widest vectors.
  hwy::DisableTargets(targets_to_leave_out());
}

}  // namespace
}  // namespace tenon::test
