file(GLOB sources CONFIGURE_DEPENDS *.cc)
hexkiln_library(driver SOURCES ${sources}
                USES hexkiln_compiler hexkiln_fastrpc hexkiln_protocol hexkiln_stub_router)
add_subdirectory(entry)
