find_package(nlohmann_json REQUIRED)

candor_library(formats PUBLIC candor_quant PRIVATE nlohmann_json::nlohmann_json)
