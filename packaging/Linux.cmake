# The .deb and the tarball.
option(CANDOR_BUNDLE "Install copies of the libraries whose names change from one release of a system to the next" OFF)

set(notices libjs-marked node-dompurify libcli11-dev libvulkan-volk-dev nlohmann-json3-dev)
if(CANDOR_BUNDLE)
  set_target_properties(candor PROPERTIES INSTALL_RPATH $ORIGIN/../lib/candor)
  install(TARGETS candor
    RUNTIME_DEPENDENCIES PRE_INCLUDE_REGEXES "^lib(fmt|spdlog|utf8proc)\\." PRE_EXCLUDE_REGEXES .*
    RUNTIME LIBRARY DESTINATION lib/candor)
  list(APPEND notices libfmt-dev libspdlog-dev libutf8proc-dev)
else()
  install(TARGETS candor)
endif()

# The terms of others' code that is inside the program or beside it.
foreach(package ${notices})
  install(FILES /usr/share/doc/${package}/copyright DESTINATION ${doc}/licences RENAME ${package} OPTIONAL)
endforeach()

install(FILES candor.service DESTINATION lib/systemd/system)
install(FILES candor.sysusers DESTINATION lib/sysusers.d RENAME candor.conf)
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_FILE_NAME candor-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
# Later releases provide these names. The oldest C and C++ libraries that will do are those of the building system.
execute_process(COMMAND getconf GNU_LIBC_VERSION OUTPUT_VARIABLE libc OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
string(REPLACE "glibc " "" libc "${libc}")
string(REGEX MATCH "^[0-9]+" gcc ${CMAKE_CXX_COMPILER_VERSION})
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= ${libc}), libstdc++6 (>= ${gcc}), libcurl4, libssl3, libpcre2-8-0, libedit2, \
ca-certificates, libvulkan1, systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "mesa-vulkan-drivers | vulkan-icd")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
