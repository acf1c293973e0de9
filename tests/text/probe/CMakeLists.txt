add_executable(text_probe main.cpp)
target_link_libraries(text_probe PRIVATE candor_text)
set_target_properties(text_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
