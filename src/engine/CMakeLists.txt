find_package(nlohmann_json REQUIRED)

candor_library(engine
  PUBLIC candor_device candor_formats candor_models candor_system candor_text candor_tuning candor_verify
  PRIVATE candor_store candor_placement candor_reference candor_cpu candor_vulkan candor_jit nlohmann_json::nlohmann_json)
