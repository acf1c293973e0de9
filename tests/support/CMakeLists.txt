file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(candor_test_support STATIC ${sources})
target_include_directories(candor_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(candor_test_support PUBLIC candor_formats GTest::gtest)
