#include <cuda.h>
#include <nvrtc.h>

#include "alike.h"
#include "backends/jit/module_api.h"

namespace candor::jit {

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CHECK(ours, hip, cuda, parameters) static_assert(test::Declared<int parameters>::matches(&cuda), #cuda);
CANDOR_MODULE_FUNCTIONS(CHECK)
CANDOR_COMPILER_FUNCTIONS(CHECK)

static_assert(cuda_attributes.threads == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
static_assert(cuda_attributes.shared_bytes == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
static_assert(cuda_attributes.wave_size == CU_DEVICE_ATTRIBUTE_WARP_SIZE);
static_assert(cuda_attributes.processors == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(cuda_attributes.is_integrated == CU_DEVICE_ATTRIBUTE_INTEGRATED);
static_assert(cuda_attributes.grid_width == CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
static_assert(cuda_attributes.grid_height == CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y);
static_assert(cuda_capability_major == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(cuda_capability_minor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(CUDA_SUCCESS == 0 && NVRTC_SUCCESS == 0);
static_assert(error_out_of_memory == CUDA_ERROR_OUT_OF_MEMORY && error_no_device == CUDA_ERROR_NO_DEVICE);
static_assert(stream_non_blocking == CU_STREAM_NON_BLOCKING);

}  // namespace candor::jit
