add_library(candor_gpu_plans STATIC plans.cpp)
target_compile_options(candor_gpu_plans PRIVATE -O0)
target_include_directories(candor_gpu_plans PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(candor_gpu_plans PUBLIC candor_gpu PRIVATE candor_vulkan candor_placement)
