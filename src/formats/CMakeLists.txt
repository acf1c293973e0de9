candor_library(formats PUBLIC candor_quant)
