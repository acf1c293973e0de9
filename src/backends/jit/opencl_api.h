#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <string_view>

#include "base/library.h"

namespace candor::jit {

// clang-format off
#define CANDOR_OPENCL_FUNCTIONS(X) \
  X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetDeviceIDs) X(clGetDeviceInfo) \
  X(clCreateContext) X(clReleaseContext) X(clCreateCommandQueue) X(clReleaseCommandQueue) X(clFlush) X(clFinish) \
  X(clCreateProgramWithSource) X(clCreateProgramWithBinary) X(clBuildProgram) X(clGetProgramBuildInfo) \
  X(clGetProgramInfo) X(clReleaseProgram) X(clCreateKernel) X(clSetKernelArg) X(clReleaseKernel) \
  X(clCreateBuffer) X(clReleaseMemObject) X(clEnqueueWriteBuffer) X(clEnqueueReadBuffer) X(clEnqueueFillBuffer) \
  X(clEnqueueNDRangeKernel) X(clEnqueueMarkerWithWaitList) X(clWaitForEvents) X(clGetEventProfilingInfo) \
  X(clReleaseEvent)
// clang-format on

// The loader's entry points.
struct OpenclApi {
  explicit OpenclApi(const Library& loader) {
#define CANDOR_FIND(name) loader.find(#name, name);
    CANDOR_OPENCL_FUNCTIONS(CANDOR_FIND)
#undef CANDOR_FIND
  }

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define CANDOR_DECLARE(name) decltype(&::name) name = nullptr;
  CANDOR_OPENCL_FUNCTIONS(CANDOR_DECLARE)  // NOLINT(readability-identifier-naming): the names are OpenCL's.
#undef CANDOR_DECLARE
};

// Throws unless `result` is a success. `action` completes "OpenCL cannot ...".
void check_opencl(cl_int result, std::string_view action);

// For the calls that give first a size and then the text.
template <class Query, class... Subjects>
std::string opencl_text(Query query, Subjects... subjects) {
  std::size_t bytes = 0;
  check_opencl(query(subjects..., 0, nullptr, &bytes), "describe itself");
  std::string text(bytes, '\0');
  check_opencl(query(subjects..., bytes, text.data(), nullptr), "describe itself");
  return text.substr(0, text.find('\0'));
}

}  // namespace candor::jit
