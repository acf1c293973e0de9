candor_test_program(jit candor_conformance candor_gpu_conformance candor_jit)

# One run of the program on one device. A runtime that is not installed shows as disabled.
function(test_through name runtime filter)
  add_test(NAME jit.${name} COMMAND jit_test --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(jit.${name} PROPERTIES LABELS driver FAIL_REGULAR_EXPRESSION "is replaced by"
    ENVIRONMENT "CANDOR_HOME=${CMAKE_CURRENT_BINARY_DIR}/home;${ARGN}")
  if(NOT runtime)
    set_tests_properties(jit.${name} PROPERTIES DISABLED ON)
  endif()
endfunction()

file(GLOB pocl /etc/OpenCL/vendors/pocl.icd)
set(on_pocl CANDOR_TEST_DEVICE=opencl0 OCL_ICD_VENDORS=${pocl})
# In parts, because PoCL compiles slowly and on one core.
test_through(pocl_types "${pocl}" *EachWeightType* ${on_pocl})
test_through(pocl_architectures "${pocl}" *EachArchitecture* ${on_pocl})
test_through(pocl_ops "${pocl}" *-*EachWeightType*:*EachArchitecture* ${on_pocl})
# Without PoCL's own cache, kernels are exported and loaded again, as they are with every other driver.
test_through(pocl_exported "${pocl}" *.Normalizes ${on_pocl} POCL_KERNEL_CACHE=0)

# The rungs that only HIP has, on the stand-in's emulated waves.
file(GLOB clang ${PROJECT_SOURCE_DIR}/.tools/tidy/bin/clang-22)
set(emulated CANDOR_TEST_DEVICE=hip0 ROCM_PATH=${PROJECT_BINARY_DIR}/tests/rocm STANDIN_CLANG=${clang})
foreach(chip gfx1100 gfx1201)
  test_through(emulated_${chip} "${clang}" *AndResidual/Q4_K:*.AttendsToSinks* ${emulated} STANDIN_CARDS=${chip}
    CANDOR_TEST_MULTIPLIERS=1)
endforeach()
# Halves that are unpacked in pairs; and dots from an origin, which need a multiply-add that is known to be fused,
# with one scale and two, with offsets and without.
test_through(emulated_caches "${clang}" *OverQuantizedCaches ${emulated} STANDIN_CARDS=gfx1100 CANDOR_TEST_MULTIPLIERS=1)
test_through(emulated_dots "${clang}" *AndResidual/Q8_0:*AndResidual/Q2_K:*AndResidual/Q6_K:*.Gates/MXFP4:*TunedAdapter
  ${emulated} STANDIN_CARDS=gfx1030 CANDOR_TEST_MULTIPLIERS=1)
test_through(emulated_gfx906 "${clang}" *.Normalizes:*.AttendsToSinks*:*OneBlock/Q6_K:*.AdaptsWideRows ${emulated}
  STANDIN_CARDS=gfx906)
add_dependencies(jit_test standin_hip)
