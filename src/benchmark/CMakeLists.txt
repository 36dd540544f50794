hexkiln_library(benchmark USES hexkiln_driver)
