candor_library(quant PUBLIC candor_base)
