find_package(nlohmann_json REQUIRED)

candor_library(system PUBLIC candor_base PRIVATE nlohmann_json::nlohmann_json)
