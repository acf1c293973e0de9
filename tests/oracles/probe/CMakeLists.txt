add_executable(logits_probe main.cpp)
target_link_libraries(logits_probe PRIVATE candor_engine)
set_target_properties(logits_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
