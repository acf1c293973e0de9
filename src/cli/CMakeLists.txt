find_package(CLI11 REQUIRED)
find_package(CURL 7.84 REQUIRED)
find_package(nlohmann_json REQUIRED)

candor_library(cli
  PUBLIC candor_base
  PRIVATE candor_formats candor_text candor_convert candor_store candor_engine candor_doctor candor_server
    CLI11::CLI11 CURL::libcurl nlohmann_json::nlohmann_json)
if(NOT WIN32)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)
  target_link_libraries(candor_cli PRIVATE PkgConfig::libedit)
endif()
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS CANDOR_VERSION="${PROJECT_VERSION}")
# Flags are read once; optimising CLI11 would triple the time to build it.
set_source_files_properties(flags.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(candor main.cpp)
target_link_libraries(candor PRIVATE candor_cli)
set_target_properties(candor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
