candor_test(formats candor_formats)
