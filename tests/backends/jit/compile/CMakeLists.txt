# .ci/run installs the compilers.
set(compilers ${PROJECT_SOURCE_DIR}/.tools/compilers)
if(NOT EXISTS ${compilers}/include/amd_comgr)
  return()
endif()
candor_test_program(jit_compile candor_jit candor_gpu_plans)
target_include_directories(jit_compile_test SYSTEM PRIVATE ${compilers}/include/amd_comgr)
target_compile_definitions(jit_compile_test PRIVATE COMPILERS="${compilers}/lib/")

foreach(chip gfx1010 gfx1030 gfx1100 gfx1150 gfx1151 gfx1201 gfx906 sm_90)
  add_test(NAME jit.compile_${chip} COMMAND jit_compile_test --gtest_brief=1 --gtest_filter=*/${chip})
  # They need the C++ library that came with them.
  set_tests_properties(jit.compile_${chip} PROPERTIES LABELS driver
    ENVIRONMENT "LD_PRELOAD=${compilers}/lib/libstdc++.so.6;CANDOR_HOME=${CMAKE_CURRENT_BINARY_DIR}/home")
endforeach()
