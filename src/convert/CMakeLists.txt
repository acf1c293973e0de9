find_package(nlohmann_json REQUIRED)

candor_library(convert PUBLIC candor_formats PRIVATE candor_text nlohmann_json::nlohmann_json)
