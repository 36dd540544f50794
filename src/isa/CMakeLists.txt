file(GLOB sources CONFIGURE_DEPENDS *.cc)
hexkiln_library(isa SOURCES ${sources} USES hexkiln_base)
