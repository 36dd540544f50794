/* The DSP's dynamic loader: an unsigned process's only source of executable memory. */
#pragma once

#include "hexkiln/dsp/linkage.h"

#define RTLD_LAZY 1
#define RTLD_NOW 2
#define RTLD_GLOBAL 0x100
#define RTLD_LOCAL 0x200

/* Loads an ELF image from memory, as Halide's runtime does. Give each image a new name, and keep
 * its bytes until dlclose. */
HEXKILN_WEAK_IMPORT void* dlopenbuf(const char* name, const char* image, int bytes, int flags);
HEXKILN_WEAK_IMPORT void* dlopen(const char* name, int flags);
HEXKILN_WEAK_IMPORT void* dlsym(void* library, const char* symbol);
HEXKILN_WEAK_IMPORT int dlclose(void* library);
HEXKILN_WEAK_IMPORT char* dlerror(void);
