candor_library(system PUBLIC candor_base)
