#include "emulator/loader/libraries.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/math.h"
#include "emulator/core/machine.h"

namespace hexkiln::emulator {

std::optional<uint32_t> Library::Find(std::string_view symbol) const {
  const auto found = exports.find(symbol);
  if (found == exports.end()) return std::nullopt;
  return found->second;
}

Result<Library*> Libraries::Load(const std::string& name, const SharedObject& object,
                                 const Resolver& resolve) {
  const target::Soc& soc = machine_.soc();
  if (object.arch > soc.arch) {
    return BadInput("it is built for {}, but the {} has a {} DSP", target::ArchName(object.arch),
                    soc.part, target::ArchName(soc.arch));
  }
  std::vector<uint32_t> imports;
  imports.reserve(object.imports.size());
  for (const SharedObject::Import& import : object.imports) {
    imports.push_back(HK_TRY(resolve(import)));
  }

  Memory& memory = machine_.memory();
  const uint32_t bytes = RoundUp(object.data.address + object.data.memory_bytes, kPageBytes);
  const uint32_t base = HK_TRY(memory.Map({.name = name, .bytes = bytes}));
  uint8_t* image = memory.Peek(base, bytes);
  for (const SharedObject::Segment* segment : {&object.code, &object.data}) {
    std::memset(image + segment->address, 0, segment->memory_bytes);
    std::ranges::copy(segment->contents, image + segment->address);
  }
  for (const SharedObject::Relocation& relocation : object.relocations) {
    const uint32_t word =
        relocation.addend + (relocation.import ? imports[*relocation.import] : base);
    std::memcpy(image + relocation.address, &word, sizeof word);
  }
  memory.Protect(base, object.data.address, kNoAccess);
  memory.Protect(base, object.code.memory_bytes, kRead | kExecute);

  Library library{.name = name, .base = base};
  if (object.init) library.init = base + *object.init;
  if (object.fini) library.fini = base + *object.fini;
  for (const SharedObject::Symbol& symbol : object.symbols) {
    if (symbol.exported) library.exports.emplace(symbol.name, base + symbol.address);
    if (symbol.address < object.code.memory_bytes && !symbol.name.empty()) {
      machine_.AddSymbol(base + symbol.address, symbol.bytes, symbol.name);
    }
  }
  return &by_base_.emplace(base, std::move(library)).first->second;
}

void Libraries::Unload(const Library& library) {
  const uint32_t base = library.base;
  machine_.memory().Unmap(base);
  by_base_.erase(base);
}

Library* Libraries::Named(std::string_view name) {
  for (auto& [base, library] : by_base_) {
    if (library.name == name) return &library;
  }
  return nullptr;
}

Library* Libraries::At(uint32_t base) {
  const auto found = by_base_.find(base);
  return found == by_base_.end() ? nullptr : &found->second;
}

}  // namespace hexkiln::emulator
