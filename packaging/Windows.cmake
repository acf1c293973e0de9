# The zip: the program, and beside it the libraries that it was not linked with statically.
install(TARGETS candor RUNTIME DESTINATION .)
if(CANDOR_WINDOWS_LIBRARIES)
  install(DIRECTORY ${CANDOR_WINDOWS_LIBRARIES}/shipped/ DESTINATION .)
endif()

set(CPACK_GENERATOR ZIP)
set(CPACK_PACKAGE_FILE_NAME candor-${PROJECT_VERSION}-windows-x86_64)
