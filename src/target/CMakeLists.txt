hexkiln_library(target USES hexkiln_base)
