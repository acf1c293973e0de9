find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)

candor_library(base PUBLIC fmt::fmt PRIVATE spdlog::spdlog Threads::Threads ${CMAKE_DL_LIBS})
