ganglion_tests(base ganglion_base)
