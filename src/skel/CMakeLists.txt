file(GLOB sources CONFIGURE_DEPENDS *.cc)
hexkiln_add_skel(hexkiln_v73_skel ARCH v73 SOURCES ${sources} IDL hexkiln_protocol)
add_dependencies(product hexkiln_v73_skel)
