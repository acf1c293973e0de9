find_program(GLSLC glslc HINTS ${PROJECT_SOURCE_DIR}/.tools/vulkan/bin REQUIRED)

candor_library(gpu PUBLIC candor_device)

# Each rung of each shader becomes a list of numbers that shaders.cpp includes.
set(spirv ${CMAKE_CURRENT_BINARY_DIR}/spirv)
file(MAKE_DIRECTORY ${spirv})
target_include_directories(candor_gpu PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# Debian 12's glslc predates cooperative matrices. A build with it leaves those rungs out, and `candor doctor` says so.
file(WRITE ${spirv}/probe.comp "#version 450\n#extension GL_KHR_cooperative_matrix : require\nvoid main() {}\n")
execute_process(COMMAND ${GLSLC} --target-env=vulkan1.1 -o ${spirv}/probe.spv ${spirv}/probe.comp
  RESULT_VARIABLE glslc_lacks_matrices OUTPUT_QUIET ERROR_QUIET)
if(glslc_lacks_matrices AND CANDOR_EVERY_KERNEL)
  message(FATAL_ERROR "${GLSLC} lacks cooperative matrices; name a newer one with -DGLSLC=PATH")
endif()

function(compile_shaders rung)
  if(rung MATCHES ^cooperative AND glslc_lacks_matrices)
    return()
  endif()
  string(TOUPPER ${rung} macro)
  string(REPLACE _ - rung_name ${rung})
  set(precision fp32)
  if(rung STREQUAL cooperative_matrix)
    set(precision fp16)
  elseif(rung MATCHES "^(cooperative_int8|integer_dot)$")
    set(precision int8)
  endif()
  foreach(name ${ARGN})
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/shaders/${name}.comp)
    set(output ${spirv}/${name}.${rung}.inc)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${GLSLC} --target-env=vulkan1.1 -Werror -mfmt=num -D${macro}=1 -MD -MF ${output}.d -o ${output} ${source}
      DEPENDS ${source}
      DEPFILE ${output}.d
      COMMENT "Compiling shader ${name}.${rung}")
    target_sources(candor_gpu PRIVATE ${output})
    string(APPEND arrays "constexpr std::uint32_t ${name}_${rung}[] = {\n#include \"${name}.${rung}.inc\"\n};\n")
    set(variant "{\"${name}\", \"${rung_name}\", Precision::${precision}}")
    string(APPEND shaders "{Kernel::${name}, Rung::${rung}, ${variant}, ${name}_${rung}},\n")
  endforeach()
  set(arrays "${arrays}" PARENT_SCOPE)
  set(shaders "${shaders}" PARENT_SCOPE)
endfunction()

compile_shaders(plain activate adapter attention attention_decode attention_merge combine convolution delta_chunks
  delta_scan delta_solve embed group matmul matvec norm quantize read rope_store route select_rows top_k)
compile_shaders(subgroup adapter attention attention_decode matvec norm rope_store)
compile_shaders(integer_dot adapter matmul matvec)
compile_shaders(cooperative_int8 matmul)
compile_shaders(cooperative_matrix attention matmul)

file(GENERATE OUTPUT ${spirv}/arrays.inc CONTENT "${arrays}")
file(GENERATE OUTPUT ${spirv}/shaders.inc CONTENT "${shaders}")
