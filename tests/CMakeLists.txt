find_package(GTest REQUIRED)

# What CTest runs.
add_custom_target(test_programs)

add_subdirectory(support)

file(GLOB_RECURSE suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM suites REPLACE "/CMakeLists.txt$" "")
list(REMOVE_ITEM suites support "CMakeLists.txt")
if(NOT LINUX)
  # These try HIP, CUDA and OpenCL, load Linux's drivers and layers, or are programs that pytest starts.
  list(FILTER suites EXCLUDE REGEX "^(backends/jit|backends/vulkan/radeon|doctor|engine/split|faults|fuzz|oracles|text/)")
endif()
foreach(suite ${suites})
  add_subdirectory(${suite})
endforeach()
