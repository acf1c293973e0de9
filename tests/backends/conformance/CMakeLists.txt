# Tests that every back end must pass. A back end's test program links this and defines device_under_test().
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(candor_conformance OBJECT ${sources})
target_compile_options(candor_conformance PRIVATE -O0)
target_link_libraries(candor_conformance PUBLIC candor_test_support candor_models candor_placement candor_reference)
