#include "backends/vulkan/vulkan.h"
#include "backends/conformance/harness.h"
namespace candor::test {
Device& device_under_test() {
  static const auto device = vulkan::discover().devices.at(0);
  return *device;
}
}
