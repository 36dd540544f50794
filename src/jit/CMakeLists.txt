hexkiln_library(jit USES hexkiln_isa hexkiln_target)
