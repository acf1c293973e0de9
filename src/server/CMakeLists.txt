find_package(Boost 1.81 REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

candor_library(server
  PUBLIC candor_base
  PRIVATE candor_formats candor_text candor_store candor_engine candor_doctor Boost::headers
    nlohmann_json::nlohmann_json OpenSSL::Crypto)
set_source_files_properties(http.cpp PROPERTIES COMPILE_DEFINITIONS CANDOR_VERSION="${PROJECT_VERSION}")
if(WIN32)
  # Connections are accepted outside Asio and mostly waited on, which is how its reactor works on the other systems.
  target_compile_definitions(candor_server PRIVATE BOOST_ASIO_DISABLE_IOCP)
  target_link_libraries(candor_server PRIVATE ws2_32 mswsock)
endif()

# The page, with the system's libraries for Markdown and for sanitising it. Other systems have them from npm.
set(from_npm ${PROJECT_SOURCE_DIR}/.tools/page/node_modules)
find_file(MARKED_JS NAMES marked.umd.min.js marked.umd.js
  PATHS /usr/share/javascript/marked ${from_npm}/marked/lib REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_file(PURIFY_JS purify.min.js
  PATHS /usr/share/nodejs/dompurify/dist ${from_npm}/dompurify/dist REQUIRED NO_CMAKE_FIND_ROOT_PATH)
file(GLOB page CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/web/*)
list(FILTER page INCLUDE REGEX "\\.(html|css|js|svg)$")
list(TRANSFORM page REPLACE "^.*/(.*)$" "\\1=\\0" OUTPUT_VARIABLE named)
list(APPEND named marked.js=${MARKED_JS} purify.js=${PURIFY_JS})
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded/page.inc)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${embedded} "-DFILES=${named}" -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  DEPENDS ${page} ${MARKED_JS} ${PURIFY_JS} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  COMMENT "Embedding the page"
  VERBATIM)
target_sources(candor_server PRIVATE ${embedded})
set_source_files_properties(page_files.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
