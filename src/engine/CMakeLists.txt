candor_library(engine
  PUBLIC candor_device candor_formats candor_models
  PRIVATE candor_placement candor_reference candor_cpu)
# Temporary while the folders land.
foreach(optional candor_text candor_vulkan)
  if(TARGET ${optional})
    target_link_libraries(candor_engine PUBLIC ${optional})
  endif()
endforeach()
if(TARGET candor_vulkan)
  target_compile_definitions(candor_engine PRIVATE CANDOR_HAS_VULKAN)
endif()
