hexkiln_library(base USES ${CMAKE_DL_LIBS})
set_source_files_properties(version.cc PROPERTIES
                            COMPILE_DEFINITIONS HEXKILN_VERSION="${PROJECT_VERSION}")
