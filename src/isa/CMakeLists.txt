file(GLOB sources CONFIGURE_DEPENDS *.cc)
hexkiln_library(isa SOURCES ${sources} USES hexkiln_base)

# Apart, so that the emulator and the JIT do not link libelf.
find_library(HEXKILN_LIBELF elf REQUIRED)
hexkiln_library(listing SOURCES listing/elf_code.cc listing/listing.cc
                USES hexkiln_isa ${HEXKILN_LIBELF})
