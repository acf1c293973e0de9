candor_test(quant candor_quant)
