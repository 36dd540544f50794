file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
hexkiln_library(idl SOURCES ${sources} USES hexkiln_base)
hexkiln_build_tool(hexkiln-idl main.cc hexkiln_idl)
