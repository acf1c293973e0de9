candor_library(placement PUBLIC candor_device)
