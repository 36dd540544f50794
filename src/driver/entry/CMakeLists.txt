hexkiln_shared_library(driver_entry FILE hexkiln_driver EXPORTS HexkilnGetDriver
                       USES hexkiln_driver hexkiln_fastrpc hexkiln_graph)
