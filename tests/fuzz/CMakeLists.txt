# One libFuzzer program for each *_fuzzer.cpp. The `fuzz` preset instruments the code that they call.
# Other presets declare them without building them, which gives clang-tidy their flags.
option(CANDOR_FUZZ "Build the fuzzers" OFF)
if(CANDOR_FUZZ AND NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "The fuzzers need clang: use `cmake --preset fuzz`")
endif()

set(gguf_fuzzer_uses candor_formats)
set(safetensors_fuzzer_uses candor_formats)
set(jinja_fuzzer_uses candor_text)

file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE ${${name}_uses})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
endforeach()
