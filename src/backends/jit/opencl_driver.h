#pragma once

#include "backends/jit/driver.h"
#include "backends/jit/opencl_api.h"

namespace candor::jit {

// A driver that keeps its code has a cache of its own, and Candor's is not used.
std::unique_ptr<Driver> open_opencl_driver(const OpenclApi& api, cl_device_id device, bool keeps_its_code);

// Changes with the options and the prelude that the compiler is given.
std::string opencl_compiler_stamp();

}  // namespace candor::jit
