# The flags of hexkiln_add_skel, for the skels that skel_check_test.cc breaks on purpose.
list(JOIN HEXKILN_DSP_FLAGS "\" \"" flags)
file(CONFIGURE OUTPUT compile.rsp CONTENT "-mv73 \"${flags}\"")
list(JOIN HEXKILN_DSP_LINK_FLAGS " " flags)
file(CONFIGURE OUTPUT link.rsp CONTENT "${flags}")

hexkiln_add_idl(sample_stub skel/sample.idl)
hexkiln_add_skel(sample_skel SOURCES skel/sample.cc IDL sample_stub
                 OUTPUT_DIR ${CMAKE_CURRENT_BINARY_DIR}/dsp)

hexkiln_test(fastrpc USES sample_stub hexkiln_stub_router hexkiln_skel_check NEEDS sample_skel)
