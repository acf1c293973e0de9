// Runs the tests of conformance on the device that CANDOR_TEST_DEVICE names.
#include "backends/jit/jit.h"

#include <gtest/gtest.h>

#include <cstdlib>

#include "backends/conformance/harness.h"
#include "base/strings.h"

namespace candor::test {
namespace {

// Closed while the runtime is still whole: static destructors run too late for that.
class OpenDevice : public testing::Environment {
 public:
  void SetUp() override {
    const char* const named = std::getenv("CANDOR_TEST_DEVICE");
    const std::string id = named != nullptr ? named : "opencl0";
    for (const Api api : jit::apis) {
      if (!id.starts_with(to_lower(name_of(api)))) continue;
      const gpu::Discovery found = jit::discover(api);
      for (const std::shared_ptr<Device>& some : found.devices) device = some->info().id == id ? some : device;
      ASSERT_NE(device, nullptr) << "there is no " << id << "\n" << join(found.problems, "\n");
    }
    ASSERT_NE(device, nullptr) << id << " is of no API";
  }
  void TearDown() override { device.reset(); }

  std::shared_ptr<Device> device;
};

OpenDevice* const open_device = static_cast<OpenDevice*>(testing::AddGlobalTestEnvironment(new OpenDevice));

}  // namespace

Device& device_under_test() { return *open_device->device; }

}  // namespace candor::test
