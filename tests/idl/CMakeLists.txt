hexkiln_add_idl(wire_stub wire.idl)
get_target_property(generated wire_stub HEXKILN_IDL_OUTPUT)
target_sources(wire_stub PRIVATE ${generated}_skel.c)

hexkiln_test(idl USES hexkiln_idl wire_stub)
