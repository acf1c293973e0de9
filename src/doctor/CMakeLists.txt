find_package(CURL 7.84 REQUIRED)
find_package(nlohmann_json REQUIRED)

candor_library(doctor PUBLIC candor_system PRIVATE candor_vulkan CURL::libcurl nlohmann_json::nlohmann_json)
