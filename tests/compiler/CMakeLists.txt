hexkiln_test(compiler USES hexkiln_compiler)
