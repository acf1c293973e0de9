# A folder is a target: every source file in it belongs to the library or the test program of that folder.

# But a folder that is named after other systems is left out.
function(find_sources result mode)
  file(${mode} sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  if(WIN32)
    list(FILTER sources EXCLUDE REGEX "^(linux|macos|posix)/")
  elseif(APPLE)
    list(FILTER sources EXCLUDE REGEX "^(linux|windows)/")
  else()
    list(FILTER sources EXCLUDE REGEX "^(macos|windows)/")
  endif()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# candor_library(NAME [PUBLIC deps...] [PRIVATE deps...]) makes candor_NAME.
function(candor_library name)
  cmake_parse_arguments(arg "" "" "PUBLIC;PRIVATE" ${ARGN})
  find_sources(sources GLOB_RECURSE *.cpp)
  list(REMOVE_ITEM sources main.cpp)
  add_library(candor_${name} STATIC ${sources})
  target_include_directories(candor_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(candor_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# candor_test_program(NAME deps...) makes the program NAME_test.
function(candor_test_program name)
  find_sources(sources GLOB *.cpp linux/*.cpp posix/*.cpp windows/*.cpp)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE candor_test_support GTest::gtest_main ${ARGN})
  add_dependencies(test_programs ${name}_test)
  # The code under test is optimised; optimising the assertions too would triple the time to build them.
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

# candor_test(NAME deps...) also registers it with CTest.
function(candor_test name)
  candor_test_program(${name} ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
endfunction()
