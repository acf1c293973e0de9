find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)

candor_library(base PUBLIC fmt::fmt PRIVATE spdlog::spdlog Threads::Threads ${CMAKE_DL_LIBS})
# From fmt 12.2 on, fmt/core.h declares fmt::format only on request.
target_compile_definitions(candor_base PUBLIC FMT_DEPRECATED_HEAVY_CORE)

if(WIN32)
  enable_language(RC)
  target_link_libraries(candor_base PRIVATE iphlpapi pdh setupapi cfgmgr32 ws2_32)
  # The linker takes no resource from a static library, so each program gets the object itself.
  add_library(candor_manifest OBJECT windows/manifest.rc)
  target_include_directories(candor_manifest PRIVATE windows)
  target_link_libraries(candor_base INTERFACE $<TARGET_OBJECTS:candor_manifest>)
  add_dependencies(candor_base candor_manifest)
elseif(APPLE)
  find_package(FastFloat REQUIRED)
  target_link_libraries(candor_base PUBLIC FastFloat::fast_float)
endif()
