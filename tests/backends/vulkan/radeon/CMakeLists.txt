candor_test(radeon candor_vulkan candor_placement)

file(GLOB radv /usr/share/vulkan/icd.d/radeon_icd.${CMAKE_SYSTEM_PROCESSOR}.json /usr/share/vulkan/icd.d/radeon_icd.json)
set_tests_properties(radeon PROPERTIES ENVIRONMENT VK_ICD_FILENAMES=${radv} LABELS driver)
if(NOT radv)
  set_tests_properties(radeon PROPERTIES DISABLED ON)
endif()
