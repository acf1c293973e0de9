// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): HIP's headers ask for these names.
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include "alike.h"
#include "backends/jit/module_api.h"

// HIP calls its contexts deprecated, because on AMD's cards they only choose a device. That is all they are used for.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace candor::jit {

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CHECK(ours, hip, cuda, parameters) static_assert(test::Declared<int parameters>::matches(&hip), #hip);
CANDOR_MODULE_FUNCTIONS(CHECK)
CANDOR_COMPILER_FUNCTIONS(CHECK)
CHECK(, hipGetDevicePropertiesR0600, , (HipProperties*, int))

static_assert(sizeof(HipProperties) == sizeof(hipDeviceProp_tR0600));
static_assert(alignof(HipProperties) == alignof(hipDeviceProp_tR0600));
static_assert(offsetof(HipProperties, architecture) == offsetof(hipDeviceProp_tR0600, gcnArchName));
static_assert(sizeof(HipProperties::architecture) == sizeof(hipDeviceProp_tR0600::gcnArchName));

static_assert(hip_attributes.threads == hipDeviceAttributeMaxThreadsPerBlock);
static_assert(hip_attributes.shared_bytes == hipDeviceAttributeMaxSharedMemoryPerBlock);
static_assert(hip_attributes.wave_size == hipDeviceAttributeWarpSize);
static_assert(hip_attributes.processors == hipDeviceAttributeMultiprocessorCount);
static_assert(hip_attributes.is_integrated == hipDeviceAttributeIntegrated);
static_assert(hip_attributes.grid_width == hipDeviceAttributeMaxGridDimX);
static_assert(hip_attributes.grid_height == hipDeviceAttributeMaxGridDimY);
static_assert(hipSuccess == 0 && HIPRTC_SUCCESS == 0);
static_assert(error_out_of_memory == hipErrorOutOfMemory && error_no_device == hipErrorNoDevice);
static_assert(stream_non_blocking == hipStreamNonBlocking);

}  // namespace candor::jit
