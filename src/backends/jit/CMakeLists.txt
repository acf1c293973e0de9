# Khronos's headers, for their constants. Nothing of a GPU's maker is needed to build.
find_path(OPENCL_HEADERS CL/cl.h REQUIRED)
find_path(SPIRV_HEADERS spirv/unified1/spirv.h REQUIRED)

candor_library(jit PUBLIC candor_gpu)
target_include_directories(candor_jit PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(candor_jit SYSTEM PRIVATE ${OPENCL_HEADERS} ${SPIRV_HEADERS})

# Each prelude becomes a string.
foreach(name cuda.cu hip.hip opencl.cl)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS preludes/${name})
  file(READ preludes/${name} text)
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"prelude(@text@)prelude\"\n" @ONLY)
endforeach()
