file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/stub_router\\.cc$")
hexkiln_library(fastrpc SOURCES ${sources} USES hexkiln_base hexkiln_target)

# Apart, because it defines names that a libcdsprpc defines too.
hexkiln_library(stub_router SOURCES stub_router.cc USES hexkiln_fastrpc)
