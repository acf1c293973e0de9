candor_test(sampling candor_engine)
