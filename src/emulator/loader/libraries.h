// The shared objects that a DSP process has loaded.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "emulator/loader/shared_object.h"

namespace hexkiln::emulator {

class Machine;

struct Library {
  std::optional<uint32_t> Find(std::string_view symbol) const;

  std::string name;
  uint32_t base = 0;
  int references = 1;
  std::optional<uint32_t> init;  // the caller runs these, as only it has a thread
  std::optional<uint32_t> fini;
  std::map<std::string, uint32_t, std::less<>> exports;
};

class Libraries {
 public:
  // An import's address, or why it has none.
  using Resolver = std::function<Result<uint32_t>(const SharedObject::Import&)>;

  explicit Libraries(Machine& machine) : machine_(machine) {}

  // Maps and binds the object, under a name that is not in use.
  Result<Library*> Load(const std::string& name, const SharedObject& object,
                        const Resolver& resolve);
  void Unload(const Library& library);

  // Null if there is none.
  Library* Named(std::string_view name);
  Library* At(uint32_t base);

 private:
  Machine& machine_;
  std::map<uint32_t, Library> by_base_;
};

}  // namespace hexkiln::emulator
