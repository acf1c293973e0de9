candor_test_program(vulkan candor_conformance candor_gpu_conformance candor_vulkan)

if(NOT LINUX)
  # On whichever driver the system has.
  add_test(NAME vulkan COMMAND vulkan_test --gtest_brief=1 --gtest_filter=*AndResidual/Q4_K:*.Embeds/*:*Limit*)
  return()
endif()

set(layer_settings VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)

# One run of the program on one driver, under the validation layer. A driver that is not installed shows as disabled.
function(test_on_driver name manifest filter)
  add_test(NAME vulkan.${name} COMMAND vulkan_test --gtest_brief=1 --gtest_filter=${filter})
  # lavapipe's optimiser would take longer than these small shaders run.
  set(environment VK_ICD_FILENAMES=${manifest} CANDOR_HOME=${CMAKE_CURRENT_BINARY_DIR}/${name} GALLIVM_PERF=nopt ${ARGN})
  # The layer leaks, and is unloaded before a sanitizer could tell that the leaks are its own.
  if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
    list(APPEND environment VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation ${layer_settings})
  endif()
  set_tests_properties(vulkan.${name} PROPERTIES
    ENVIRONMENT "${environment}" FAIL_REGULAR_EXPRESSION "Validation (Error|Warning|Performance)" LABELS driver)
  if(NOT manifest)
    set_tests_properties(vulkan.${name} PROPERTIES DISABLED ON)
  endif()
endfunction()

file(GLOB system_lavapipe /usr/share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json /usr/share/vulkan/icd.d/lvp_icd.json)
file(GLOB lavapipe ${PROJECT_SOURCE_DIR}/.tools/vulkan/share/vulkan/icd.d/lvp_icd*.json)
file(GLOB swiftshader /usr/lib/chromium/vk_swiftshader_icd.json)

if(lavapipe)
  # The system's is older, and binds so little that real tensors exceed it.
  test_on_driver(system_lavapipe "${system_lavapipe}" *Limit*)
else()
  set(lavapipe ${system_lavapipe})
endif()
# Compiling pipelines takes nearly all the time. So each op runs at every subgroup size, whereas the tests that repeat
# those kernels for each weight type and each model are dealt out among the sizes.
set(repeats *EachWeightType*:*EachArchitecture*:*RunsAModel*:*EachActivation*:*.KeepsTwo*:*.ReachesEvery*)
string(APPEND repeats :*OverQuantizedCaches:*Types:*OtherActivations*:*QuantizedExperts:Verify.*)
set(sizes 4 8 16)
foreach(lanes ${sizes})
  math(EXPR bits "32 * ${lanes}")
  list(FIND sizes ${lanes} share)
  set(width LP_NATIVE_VECTOR_WIDTH=${bits} CANDOR_TEST_SUBGROUP_SIZE=${lanes})
  test_on_driver(lavapipe_${lanes} "${lavapipe}" -${repeats} ${width})
  test_on_driver(lavapipe_${lanes}_share "${lavapipe}" ${repeats} ${width} GTEST_TOTAL_SHARDS=3 GTEST_SHARD_INDEX=${share})
endforeach()
# SwiftShader takes seconds to compile a product, so it runs only the plain rung, and no whole model. It unpacks every
# weight type in a lookup, and multiplies by one of each family.
set(products *EachWeightType*:*EachArchitecture*:*RunsAModel*:*.KeepsTwo*:*MixesTypes:*OtherActivations*:*QuantizedExperts)
test_on_driver(swiftshader "${swiftshader}" -${products}:*EveryVariant:Vulkan.Gives*:Verify.*:*/1x512 CANDOR_TEST_PLAIN=1)
test_on_driver(swiftshader_types "${swiftshader}" *.Embeds/*:*AndResidual/F16:*AndResidual/Q4_K:*AndResidual/IQ3_S
  CANDOR_TEST_PLAIN=1)

# Dots and matrices, which lavapipe emulates, serve only projections and attention. Debian 12's layer predates them.
file(GLOB newer_layer ${PROJECT_SOURCE_DIR}/.tools/validation)
if(newer_layer)
  set(layer_settings
    VK_LAYER_PATH=${newer_layer}/share/vulkan/explicit_layer.d LD_LIBRARY_PATH=${newer_layer}/lib VK_LAYER_VALIDATE_SYNC=1)
  set(emulating LP_NATIVE_VECTOR_WIDTH=256 CANDOR_TEST_MULTIPLIERS=1)
  set(served *.Multiplies*:*.Gates/Q4_K:*.GatesWith*:*Mixes*:*QuantizedTypes:*TunedAdapter:*.Attends*:*.ReachesEvery*:*Notices*)
  # In parts, so that each is far from the time limit on a slow machine too. The caches take as long as a part.
  test_on_driver(lavapipe_multipliers_caches "${lavapipe}" *OverQuantizedCaches ${emulating})
  foreach(share RANGE 5)
    test_on_driver(lavapipe_multipliers_${share} "${lavapipe}" ${served}-*OneBlock*:*/4x80:*/19x20:*OverQuantizedCaches
      ${emulating} GTEST_TOTAL_SHARDS=6 GTEST_SHARD_INDEX=${share})
  endforeach()
endif()
