find_package(CURL 7.84 REQUIRED)
find_package(nlohmann_json REQUIRED)

candor_library(doctor PUBLIC candor_system candor_device PRIVATE candor_vulkan candor_jit CURL::libcurl nlohmann_json::nlohmann_json)
