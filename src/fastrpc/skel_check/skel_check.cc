#include "fastrpc/skel_check/skel_check.h"

#include <fmt/ranges.h>
#include <libelf.h>

#include <algorithm>
#include <memory>

#include "fastrpc/skel_check/imports.h"

namespace hexkiln::fastrpc {
namespace {

// The rules are those that the test skels of github.com/qualcomm/fastrpc keep, and that projects
// linking with lld found necessary on phones and laptops.
constexpr uint32_t kPageBytes = 4096;
constexpr Elf32_Dyn kVersionTag = {0x70000001, {3}};  // DT_HEXAGON_VER
constexpr uint32_t kRelocationGlobDat = 33;           // then R_HEX_JMP_SLOT
constexpr uint32_t kRelocationRelative = 35;

class Checker {
 public:
  Checker(Elf* elf, std::span<const std::string> extra_imports)
      : elf_(elf), extra_imports_(extra_imports) {}

  std::vector<std::string> Check() {
    CheckSegments();
    size_t section_names = 0;
    elf_getshdrstrndx(elf_, &section_names);
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
      const Elf32_Shdr* header = elf32_getshdr(section);
      if (header == nullptr) continue;
      CheckConstructors(Text(section_names, header->sh_name));
      if (header->sh_type == SHT_DYNSYM) CheckImports(section, header->sh_link);
      if (header->sh_type == SHT_RELA) CheckRelocations(section, header->sh_link);
      if (header->sh_type == SHT_DYNAMIC) CheckDynamicEntries(section, header->sh_offset);
    }
    Require(version_offset_ != 0, "no entry is free for DT_HEXAGON_VER; link with -rpath");
    return problems_;
  }

  size_t version_offset() const { return version_offset_; }

 private:
  void Require(bool holds, std::string problem) {
    if (!holds) problems_.push_back(std::move(problem));
  }

  template <class Entry>
  static std::span<const Entry> Entries(Elf_Scn* section) {
    const Elf_Data* data = elf_getdata(section, nullptr);
    if (data == nullptr || data->d_buf == nullptr) return {};
    return {static_cast<const Entry*>(data->d_buf), data->d_size / sizeof(Entry)};
  }

  std::string_view Text(size_t table, size_t offset) const {
    const char* text = elf_strptr(elf_, table, offset);
    return text != nullptr ? text : "";
  }

  void CheckSegments() {
    size_t count = 0;
    const Elf32_Phdr* headers = elf32_getphdr(elf_);
    if (headers != nullptr) elf_getphdrnum(elf_, &count);
    std::vector<Elf32_Phdr> loads;
    for (const Elf32_Phdr& segment : std::span(headers, count)) {
      if (segment.p_type == PT_LOAD) loads.push_back(segment);
      Require(segment.p_type != PT_NOTE, "it has a note segment, such as a build id");
      Require(segment.p_type != PT_TLS, "it has thread-local variables");
    }
    Require(loads.size() == 2, fmt::format("it has {} loadable segments, not 2", loads.size()));
    if (loads.size() != 2) return;
    Require(loads[0].p_flags == (PF_R | PF_X) && loads[0].p_vaddr == 0,
            "the first segment must be read and execute, at address 0");
    Require(loads[1].p_flags == (PF_R | PF_W), "the second segment must be read and write");
    Require(loads[1].p_offset % kPageBytes == 0 && loads[1].p_vaddr % kPageBytes == 0,
            "the second segment must start on a 4 KiB boundary, in the file and in memory");
  }

  void CheckConstructors(std::string_view section) {
    for (std::string_view kind : {".ctors", ".dtors", ".init_array", ".fini_array"}) {
      Require(!section.starts_with(kind),
              fmt::format("it has static constructors or destructors ({}), which would never run; "
                          "use constinit",
                          section));
    }
  }

  void CheckImports(Elf_Scn* section, size_t names) {
    for (const Elf32_Sym& symbol : Entries<Elf32_Sym>(section)) {
      const std::string_view name = Text(names, symbol.st_name);
      if (symbol.st_shndx != SHN_UNDEF || name.empty()) continue;
      if (std::ranges::count(extra_imports_, name) > 0) continue;
      const Availability availability = AvailabilityOf(name);
      Require(availability != Availability::kUnknown,
              fmt::format("it imports {}, which no firmware is known to export; define it", name));
      Require(availability != Availability::kSometimes || ELF32_ST_BIND(symbol.st_info) == STB_WEAK,
              fmt::format("it imports {}, which some firmware lacks; declare it weak", name));
    }
  }

  void CheckRelocations(Elf_Scn* section, size_t symbol_table) {
    for (const Elf32_Rela& relocation : Entries<Elf32_Rela>(section)) {
      const uint32_t type = ELF32_R_TYPE(relocation.r_info);
      if (type >= kRelocationGlobDat && type <= kRelocationRelative) continue;
      problems_.push_back(fmt::format(
          "a relocation against '{}' has type {}, which no loader is known to take; keep the "
          "addresses of imports out of initialised data",
          SymbolName(symbol_table, ELF32_R_SYM(relocation.r_info)), type));
    }
  }

  std::string_view SymbolName(size_t symbol_table, size_t index) const {
    Elf_Scn* section = elf_getscn(elf_, symbol_table);
    const std::span<const Elf32_Sym> symbols = Entries<Elf32_Sym>(section);
    if (index >= symbols.size()) return "";
    return Text(elf32_getshdr(section)->sh_link, symbols[index].st_name);
  }

  void CheckDynamicEntries(Elf_Scn* section, size_t offset) {
    bool hashed = false;
    for (const Elf32_Dyn& entry : Entries<Elf32_Dyn>(section)) {
      hashed |= entry.d_tag == DT_HASH;
      Require(entry.d_tag != DT_TEXTREL, "it has relocations in its code; compile with -fPIC");
      if (entry.d_tag == DT_RUNPATH) version_offset_ = offset;
      offset += sizeof entry;
    }
    Require(hashed, "it has no DT_HASH; link with --hash-style=sysv");
  }

  Elf* elf_;
  std::span<const std::string> extra_imports_;
  std::vector<std::string> problems_;
  size_t version_offset_ = 0;
};

}  // namespace

Result<std::vector<uint8_t>> FinishSkel(std::vector<uint8_t> image,
                                        std::span<const std::string> extra_imports) {
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(
      elf_memory(reinterpret_cast<char*>(image.data()), image.size()), elf_end);
  const Elf32_Ehdr* header = elf32_getehdr(elf.get());
  if (header == nullptr || header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_type != ET_DYN ||
      header->e_machine != EM_QDSP6) {
    return BadInput("not a Hexagon shared library");
  }
  Checker checker(elf.get(), extra_imports);
  if (const std::vector<std::string> problems = checker.Check(); !problems.empty()) {
    return BadInput("this skel would fail on a device:\n  {}", fmt::join(problems, "\n  "));
  }
  std::ranges::copy_n(reinterpret_cast<const uint8_t*>(&kVersionTag), sizeof kVersionTag,
                      &image[checker.version_offset()]);
  return image;
}

}  // namespace hexkiln::fastrpc
