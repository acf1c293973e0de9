add_library(candor_radeon STATIC compiler.cpp)
target_link_libraries(candor_radeon PUBLIC candor_vulkan candor_gpu_plans)
add_executable(radeon_test radeon_test.cpp)
target_link_libraries(radeon_test PRIVATE candor_radeon GTest::gtest_main)
add_executable(radeon_listings listings.cpp)
target_link_libraries(radeon_listings PRIVATE candor_radeon)
add_dependencies(test_programs radeon_test radeon_listings)
foreach(target candor_radeon radeon_test radeon_listings)
  target_compile_options(${target} PRIVATE -O0)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()

# scripts/install-radv unpacks the first.
set(unpacked ${PROJECT_SOURCE_DIR}/.tools/radv)
file(GLOB radv CONFIGURE_DEPENDS ${unpacked}/radeon_icd.json)
if(NOT radv)
  file(GLOB radv /usr/share/vulkan/icd.d/radeon_icd.${CMAKE_SYSTEM_PROCESSOR}.json /usr/share/vulkan/icd.d/radeon_icd.json)
endif()
foreach(family polaris10 navi10 navi21 navi31 gfx1151)
  add_test(NAME radeon.${family} COMMAND radeon_test --gtest_brief=1 --gtest_filter=*/${family})
  set_tests_properties(radeon.${family} PROPERTIES LABELS driver SKIP_REGULAR_EXPRESSION "SKIPPED"
    ENVIRONMENT VK_ICD_FILENAMES=${radv} ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${unpacked})
  if(NOT radv)
    set_tests_properties(radeon.${family} PROPERTIES DISABLED ON)
  endif()
endforeach()

# The counts are those of one compiler, so only the Mesa that they were taken with is held to them.
add_test(NAME radeon.targets COMMAND python3 -m bench.radeon --program $<TARGET_FILE:radeon_listings>
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(radeon.targets PROPERTIES LABELS driver)
if(NOT EXISTS ${unpacked}/radeon_icd.json)
  set_tests_properties(radeon.targets PROPERTIES DISABLED ON)
endif()
