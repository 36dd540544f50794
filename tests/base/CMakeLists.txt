hexkiln_test(base)
