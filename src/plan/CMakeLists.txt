candor_library(plan PUBLIC candor_quant)
