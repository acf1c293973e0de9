#include <gtest/gtest.h>

#include "backends/conformance/harness.h"

namespace candor::test {
namespace {

TEST(Gpu, MeasuresABandwidthThatMemoryCanHave) {
  const double bytes_per_second = device_under_test().measure_read_bytes_per_second();
  EXPECT_GT(bytes_per_second, 0);
  EXPECT_LT(bytes_per_second, 1e13);
}

}  // namespace
}  // namespace candor::test
