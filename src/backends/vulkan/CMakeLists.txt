find_path(VOLK_FOLDER volk.c REQUIRED)

# volk finds the Vulkan loader at run time, so the program starts on a machine that has none.
add_library(candor_volk STATIC ${VOLK_FOLDER}/volk.c)
target_include_directories(candor_volk SYSTEM PUBLIC ${VOLK_FOLDER})
target_link_libraries(candor_volk PRIVATE ${CMAKE_DL_LIBS})

candor_library(vulkan PUBLIC candor_gpu candor_volk)
