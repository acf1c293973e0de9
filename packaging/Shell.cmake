# Completions and the manual page.
install(FILES completions/candor.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME candor)
install(FILES completions/candor.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES completions/candor.zsh RENAME _candor
  DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/$<IF:$<PLATFORM_ID:Darwin>,site-functions,vendor-completions>)

if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(
    OUTPUT candor.1
    COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/manual.sh $<TARGET_FILE:candor> ${PROJECT_VERSION} > candor.1
    DEPENDS candor manual.sh
    COMMENT "Writing the manual page")
  add_custom_target(manual ALL DEPENDS candor.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/candor.1 TYPE MAN RENAME man1/candor.1)
endif()
