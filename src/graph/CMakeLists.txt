hexkiln_library(graph USES hexkiln_base)
