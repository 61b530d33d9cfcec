#pragma once

#include "cases/case.hpp"  // IWYU pragma: export

namespace tenon::test {

/// The base of tests that are skipped without a GPU.
class OnGpu : public testing::Test {
 protected:
  void SetUp() override {
    for (const DeviceInfo& device : strict_runtime().devices()) {
      if (device.name == "cuda" && device.count == 0) {
        GTEST_SKIP() << "no GPU: " << device.reason;
      }
    }
  }

  static Device gpu() { return strict_runtime().device("cuda"); }
};

}  // namespace tenon::test
