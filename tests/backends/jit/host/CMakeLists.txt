candor_test(jit_host candor_jit candor_placement)
add_dependencies(jit_host_test standin_hip standin_cuda)
set(folder ${PROJECT_BINARY_DIR}/tests)
set_tests_properties(jit_host PROPERTIES ENVIRONMENT "ROCM_PATH=${folder}/rocm;CUDA_PATH=${folder}/cuda"
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${folder}/cuda/lib)
