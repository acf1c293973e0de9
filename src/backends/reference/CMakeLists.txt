candor_library(reference PUBLIC candor_device)
