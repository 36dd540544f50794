hexkiln_test(target USES hexkiln_target)
