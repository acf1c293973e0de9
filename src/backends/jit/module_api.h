#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "base/library.h"
#include "device/device.h"

// HIP's module API and CUDA's driver API, which have one shape, and their two compilers, which have another. They are
// declared here so that no SDK is needed to build; tests/backends/jit/declarations checks them against the real
// headers.
namespace candor::jit {

// X(ours, HIP's, CUDA's, parameters). Each returns 0 or an error's number. An object, and a device's address, is void*.
// clang-format off
#define CANDOR_MODULE_FUNCTIONS(X) \
  X(init, hipInit, cuInit, (unsigned)) \
  X(version, hipDriverGetVersion, cuDriverGetVersion, (int*)) \
  X(error_text, hipDrvGetErrorString, cuGetErrorString, (int, const char**)) \
  X(count_devices, hipGetDeviceCount, cuDeviceGetCount, (int*)) \
  X(get_device, hipDeviceGet, cuDeviceGet, (int*, int)) \
  X(device_name, hipDeviceGetName, cuDeviceGetName, (char*, int, int)) \
  X(attribute, hipDeviceGetAttribute, cuDeviceGetAttribute, (int*, int, int)) \
  X(pci_address, hipDeviceGetPCIBusId, cuDeviceGetPCIBusId, (char*, int, int)) \
  X(uuid, hipDeviceGetUuid, cuDeviceGetUuid_v2, (Uuid*, int)) \
  X(retain_context, hipDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, (void**, int)) \
  X(release_context, hipDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2, (int)) \
  X(use_context, hipCtxSetCurrent, cuCtxSetCurrent, (void*)) \
  X(memory_info, hipMemGetInfo, cuMemGetInfo_v2, (std::size_t*, std::size_t*)) \
  X(allocate, hipMalloc, cuMemAlloc_v2, (void**, std::size_t)) \
  X(release, hipFree, cuMemFree_v2, (void*)) \
  X(allocate_on_host, hipHostMalloc, cuMemHostAlloc, (void**, std::size_t, unsigned)) \
  X(release_on_host, hipHostFree, cuMemFreeHost, (void*)) \
  X(write, hipMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2, (void*, const void*, std::size_t, void*)) \
  X(read, hipMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2, (void*, void*, std::size_t, void*)) \
  X(fill, hipMemsetD32Async, cuMemsetD32Async, (void*, unsigned, std::size_t, void*)) \
  X(create_stream, hipStreamCreateWithFlags, cuStreamCreate, (void**, unsigned)) \
  X(wait_for_stream, hipStreamSynchronize, cuStreamSynchronize, (void*)) \
  X(destroy_stream, hipStreamDestroy, cuStreamDestroy_v2, (void*)) \
  X(create_event, hipEventCreateWithFlags, cuEventCreate, (void**, unsigned)) \
  X(record_event, hipEventRecord, cuEventRecord, (void*, void*)) \
  X(wait_for_event, hipEventSynchronize, cuEventSynchronize, (void*)) \
  X(milliseconds_between, hipEventElapsedTime, cuEventElapsedTime, (float*, void*, void*)) \
  X(destroy_event, hipEventDestroy, cuEventDestroy_v2, (void*)) \
  X(load_module, hipModuleLoadData, cuModuleLoadData, (void**, const void*)) \
  X(find_kernel, hipModuleGetFunction, cuModuleGetFunction, (void**, void*, const char*)) \
  X(unload_module, hipModuleUnload, cuModuleUnload, (void*)) \
  X(launch, hipModuleLaunchKernel, cuLaunchKernel, \
    (void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**))

#define CANDOR_COMPILER_FUNCTIONS(X) \
  X(create_program, hiprtcCreateProgram, nvrtcCreateProgram, \
    (void**, const char*, const char*, int, const char**, const char**)) \
  X(compile_program, hiprtcCompileProgram, nvrtcCompileProgram, (void*, int, const char**)) \
  X(log_size, hiprtcGetProgramLogSize, nvrtcGetProgramLogSize, (void*, std::size_t*)) \
  X(get_log, hiprtcGetProgramLog, nvrtcGetProgramLog, (void*, char*)) \
  X(code_size, hiprtcGetCodeSize, nvrtcGetCUBINSize, (void*, std::size_t*)) \
  X(get_code, hiprtcGetCode, nvrtcGetCUBIN, (void*, char*)) \
  X(destroy_program, hiprtcDestroyProgram, nvrtcDestroyProgram, (void**))
// clang-format on

using Uuid = std::array<unsigned char, 16>;

// What hipGetDevicePropertiesR0600 fills, in ROCm 6 and 7. No attribute gives the chip's name.
struct alignas(8) HipProperties {
  std::array<char, 1160> before;
  std::array<char, 256> architecture;  // "gfx1030", or with features: "gfx906:sramecc+:xnack-"
  std::array<char, 56> after;
};

struct Attributes {
  int threads, shared_bytes, wave_size, processors, is_integrated, grid_width, grid_height;
};
inline constexpr Attributes hip_attributes{56, 74, 87, 63, 16, 29, 30};
inline constexpr Attributes cuda_attributes{1, 8, 10, 16, 18, 5, 6};
inline constexpr int cuda_capability_major = 75, cuda_capability_minor = 76;

inline constexpr int error_out_of_memory = 2, error_no_device = 100;
inline constexpr unsigned stream_non_blocking = 1;

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define CANDOR_DECLARE(ours, hip, cuda, parameters) int(*ours) parameters = nullptr;

struct ModuleApi {
  ModuleApi(Api which, const Library& library);

  // Throws unless `result` is 0. `action` completes "HIP cannot ...".
  void check(int result, std::string_view action) const;

  Api api;
  CANDOR_MODULE_FUNCTIONS(CANDOR_DECLARE)
  int (*hip_properties)(HipProperties*, int) = nullptr;
};

struct CompilerApi {
  CompilerApi(Api which, const Library& library);

  CANDOR_COMPILER_FUNCTIONS(CANDOR_DECLARE)
};

#undef CANDOR_DECLARE

}  // namespace candor::jit
