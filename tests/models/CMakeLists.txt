candor_test(models candor_models)
