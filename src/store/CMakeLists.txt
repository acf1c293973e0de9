find_package(CURL 7.84 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

candor_library(store
  PUBLIC candor_formats candor_convert
  PRIVATE candor_models candor_text CURL::libcurl OpenSSL::Crypto nlohmann_json::nlohmann_json PkgConfig::utf8proc)
