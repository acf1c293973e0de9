# Each is a runtime and its compiler in one file, under both names.
function(add_standin api folder runtime compiler)
  add_library(standin_${api} MODULE standin.cpp emulator.cpp)
  set(path ${PROJECT_BINARY_DIR}/tests/${folder}/lib)
  set_target_properties(standin_${api} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${path} PREFIX "" SUFFIX "" OUTPUT_NAME ${runtime})
  target_include_directories(standin_${api} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(standin_${api} PRIVATE -O1)
  target_compile_definitions(standin_${api} PRIVATE STANDIN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}" ${ARGN})
  add_custom_command(TARGET standin_${api} POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink ${runtime} ${path}/${compiler})
endfunction()

add_standin(hip rocm libamdhip64.so.6 libhiprtc.so.6)
add_standin(cuda cuda libcuda.so.1 libnvrtc.so.12 STANDIN_IS_CUDA)
