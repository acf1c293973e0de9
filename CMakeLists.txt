cmake_minimum_required(VERSION 3.25)
project(Candor VERSION 0.1.0 LANGUAGES C CXX)

option(CANDOR_TESTS "Build the tests" ON)
option(CANDOR_WERROR "Treat compiler warnings as errors" OFF)
option(CANDOR_EVERY_KERNEL "Refuse a glslc that cannot compile some of the kernels" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Targets.cmake)

# In the order of the layers: see docs/architecture.md.
foreach(folder
    base quant formats plan models device text gpu
    backends/reference backends/cpu backends/vulkan backends/jit placement convert system verify store tuning engine
    doctor server cli)
  add_subdirectory(src/${folder})
endforeach()

add_subdirectory(packaging)

if(CANDOR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
