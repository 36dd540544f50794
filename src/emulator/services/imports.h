// What a library may import: only what open projects have been seen to import on a device.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/result.h"
#include "emulator/loader/libraries.h"

namespace hexkiln::emulator {

class Thread;

// Whether a library could import it.
bool IsKnownImport(std::string_view name);

// Loads a library and binds it to the services, in the thread's time.
Result<Library*> LoadLibrary(Thread& thread, const std::string& name,
                             std::span<const uint8_t> file);

// The same from the search path. A library of that name that is already loaded gains a reference.
Result<Library*> OpenLibrary(Thread& thread, const std::string& name);

// Runs `init`, if the library is new, as a call from the current service. Gives the load address.
void StartLibrary(Thread& thread, const Library& library);

// Drops a reference. The last one runs `fini`, as a call from the current service, and unloads.
void CloseLibrary(Thread& thread, Library& library);

}  // namespace hexkiln::emulator
