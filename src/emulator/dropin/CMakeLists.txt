# The emulator's one way in: a library that stands in for a device's libcdsprpc.so.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(hexkiln_cdsprpc SHARED ${sources})
hexkiln_configure(hexkiln_cdsprpc)
target_link_libraries(hexkiln_cdsprpc PRIVATE hexkiln_emulator hexkiln_fastrpc)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# It is never unloaded, since its sessions may outlive any one user of it.
target_link_options(hexkiln_cdsprpc PRIVATE LINKER:--version-script=${exports} LINKER:-Bsymbolic
                    LINKER:-z,nodelete)
set_target_properties(hexkiln_cdsprpc PROPERTIES OUTPUT_NAME cdsprpc LINK_DEPENDS ${exports}
                      LIBRARY_OUTPUT_DIRECTORY ${HEXKILN_EMULATOR_DIR})
add_dependencies(product hexkiln_cdsprpc)
