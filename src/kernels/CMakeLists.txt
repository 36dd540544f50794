hexkiln_library(kernels USES hexkiln_jit)
