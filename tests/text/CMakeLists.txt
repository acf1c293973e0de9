candor_test(text candor_text)
