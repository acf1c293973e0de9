# These only have to compile, against the headers that .ci/run puts into .tools.
function(check_declarations api header)
  file(GLOB found ${PROJECT_SOURCE_DIR}/.tools/${header})
  if(NOT found)
    return()
  endif()
  string(REGEX REPLACE "/include/.*" /include folder ${found})
  add_library(${api}_declarations OBJECT ${api}.cpp)
  target_include_directories(${api}_declarations SYSTEM PRIVATE ${folder})
  target_link_libraries(${api}_declarations PRIVATE candor_jit)
endfunction()

check_declarations(hip hip-headers/include/hip/hiprtc.h)
check_declarations(cuda compilers/targets/*/include/nvrtc.h)
