# The flags of hexkiln_add_skel, for the skels that skel_check_test.cc breaks on purpose.
list(JOIN HEXKILN_DSP_FLAGS "\" \"" flags)
file(CONFIGURE OUTPUT compile.rsp CONTENT "-mv73 \"${flags}\"")
list(JOIN HEXKILN_DSP_LINK_FLAGS " " flags)
file(CONFIGURE OUTPUT link.rsp CONTENT "${flags}")

hexkiln_add_idl(sample_stub skel/sample.idl)
hexkiln_add_skel(sample_skel SOURCES skel/sample.cc IDL sample_stub
                 OUTPUT_DIR ${CMAKE_CURRENT_BINARY_DIR}/dsp)

hexkiln_test(fastrpc USES sample_stub hexkiln_stub_router hexkiln_skel_check
             NEEDS sample_skel hexkiln_cdsprpc)

# A program of its own, since a process keeps the library that it finds for the NPU.
add_library(recording_cdsprpc SHARED device/recording_library.cc)
target_link_libraries(recording_cdsprpc PRIVATE hexkiln_settings)
set_target_properties(recording_cdsprpc PROPERTIES OUTPUT_NAME cdsprpc SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/device)
hexkiln_test(fastrpc_device SOURCES device/device_test.cc USES hexkiln_fastrpc recording_cdsprpc)
