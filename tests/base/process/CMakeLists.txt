candor_test(process candor_base)
