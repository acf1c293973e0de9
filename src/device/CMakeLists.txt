candor_library(device PUBLIC candor_plan)
