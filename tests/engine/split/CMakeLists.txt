candor_test(split candor_engine candor_cpu)

# The system's lavapipe, beside the newer one if that is installed, else beside SwiftShader. The newer goes
# first, or it would find the system's libraries loaded in place of its own.
file(GLOB first /usr/share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json /usr/share/vulkan/icd.d/lvp_icd.json)
file(GLOB second ${PROJECT_SOURCE_DIR}/.tools/vulkan/share/vulkan/icd.d/lvp_icd*.json)
if(NOT second)
  file(GLOB second /usr/lib/chromium/vk_swiftshader_icd.json)
endif()
set_tests_properties(split PROPERTIES
  ENVIRONMENT "VK_ICD_FILENAMES=${second}:${first};CANDOR_HOME=${CMAKE_CURRENT_BINARY_DIR}/home" LABELS driver)
if(NOT first OR NOT second)
  set_tests_properties(split PROPERTIES DISABLED ON)
endif()
