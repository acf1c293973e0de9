# Tests that the back ends of GPUs must pass beside those of conformance.
add_library(candor_gpu_conformance OBJECT bandwidth_test.cpp verify_test.cpp)
target_compile_options(candor_gpu_conformance PRIVATE -O0)
target_link_libraries(candor_gpu_conformance PUBLIC candor_conformance candor_verify)
