candor_test(base candor_base)
