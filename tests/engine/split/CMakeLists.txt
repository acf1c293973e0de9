candor_test(split candor_engine candor_cpu)

# The system's lavapipe, beside the newer one if that is installed, else beside SwiftShader. The newer goes
# first, or it would find the system's libraries loaded in place of its own.
file(GLOB first /usr/share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json /usr/share/vulkan/icd.d/lvp_icd.json)
file(GLOB second ${PROJECT_SOURCE_DIR}/.tools/vulkan/share/vulkan/icd.d/lvp_icd*.json)
if(NOT second)
  file(GLOB second /usr/lib/chromium/vk_swiftshader_icd.json)
endif()
set(environment VK_ICD_FILENAMES=${second}:${first} CANDOR_HOME=${CMAKE_CURRENT_BINARY_DIR}/home)
# Stages that share an arena are ordered only by barriers. The layer leaks, so it stays out of a sanitizer's way.
if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  list(APPEND environment
    VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
    VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
endif()
set_tests_properties(split PROPERTIES
  ENVIRONMENT "${environment}" FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)" LABELS driver)
if(NOT first OR NOT second)
  set_tests_properties(split PROPERTIES DISABLED ON)
endif()
