candor_library(models PUBLIC candor_formats candor_plan)
