#include "isa/listing/elf_code.h"

#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>

namespace hexkiln::isa {
namespace {

// Sections may overlap, so a small file could otherwise ask for any amount of work.
constexpr size_t kMaxNames = 2'000'000;

Failure Damaged() { return BadInput("damaged ELF file: {}", elf_errmsg(-1)); }

std::string Name(const char* text) {
  return text == nullptr ? "" : std::string(text, strnlen(text, kMaxNameBytes));
}

bool NamesCode(const GElf_Sym& symbol) {
  const int type = GELF_ST_TYPE(symbol.st_info);
  return symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS &&
         (type == STT_FUNC || type == STT_NOTYPE || type == STT_OBJECT);
}

void AddSymbol(Code& code, const GElf_Sym& symbol, std::string name) {
  if (name.empty() || symbol.st_value - code.address >= 4 * code.words.size()) return;
  std::string& shown = code.symbols[symbol.st_value];
  if (shown.empty() || GELF_ST_TYPE(symbol.st_info) == STT_FUNC) shown = std::move(name);
}

class Reader {
 public:
  Reader(Elf* elf, const GElf_Ehdr& header, std::span<const uint8_t> file)
      : elf_(elf), header_(header), file_(file) {}

  Result<std::vector<Code>> Read() {
    HK_TRY(ReadSections());
    if (code_.empty()) HK_TRY(ReadSegments());
    std::vector<Code> all;
    all.reserve(code_.size());
    for (auto& [index, code] : code_) all.push_back(std::move(code));
    return all;
  }

 private:
  Status AddCode(size_t index, std::string name, uint64_t address, uint64_t offset, uint64_t size) {
    if (offset > file_.size() || size > file_.size() - offset) {
      return BadInput("damaged ELF file: {} runs past the end", name);
    }
    code_bytes_ += size;
    if (code_bytes_ > kMaxCodeBytes) {
      return BadInput("more than {} MiB of code", kMaxCodeBytes >> 20);
    }
    Code& code = code_[index] = {std::move(name), static_cast<uint32_t>(address)};
    code.words.resize(size / 4);
    std::copy_n(&file_.data()[offset], size / 4 * 4, reinterpret_cast<uint8_t*>(code.words.data()));
    return {};
  }

  Status CountName() {
    if (++names_ > kMaxNames) return BadInput("more than {} symbols and relocations", kMaxNames);
    return {};
  }

  std::string SectionName(size_t index) const {
    size_t names = 0;
    GElf_Shdr header;
    if (elf_getshdrstrndx(elf_, &names) != 0 || !gelf_getshdr(elf_getscn(elf_, index), &header)) {
      return {};
    }
    return Name(elf_strptr(elf_, names, header.sh_name));
  }

  Status ReadSections() {
    std::vector<std::pair<Elf_Scn*, GElf_Shdr>> sections;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
      GElf_Shdr header;
      if (gelf_getshdr(section, &header) == nullptr) return Damaged();
      sections.emplace_back(section, header);
      if (header.sh_type != SHT_PROGBITS || (header.sh_flags & SHF_EXECINSTR) == 0) continue;
      const size_t index = elf_ndxscn(section);
      HK_TRY(AddCode(index, SectionName(index), header.sh_addr, header.sh_offset, header.sh_size));
    }
    if (sections.empty() && header_.e_type == ET_REL) {
      return BadInput("damaged ELF file: an object without sections");
    }
    for (const auto& [section, header] : sections) {
      if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) {
        HK_TRY(ReadSymbols(elf_getdata(section, nullptr), header.sh_link));
      } else if (header.sh_type == SHT_RELA && header_.e_type == ET_REL) {
        HK_TRY(ReadRelocations(elf_getdata(section, nullptr), header));
      }
    }
    return {};
  }

  Status ReadSymbols(Elf_Data* table, size_t strings) {
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table, i, &symbol) != nullptr; ++i) {
      HK_TRY(CountName());
      const auto code = code_.find(symbol.st_shndx);
      if (code == code_.end() || !NamesCode(symbol)) continue;
      AddSymbol(code->second, symbol, Name(elf_strptr(elf_, strings, symbol.st_name)));
    }
    return {};
  }

  Status ReadRelocations(Elf_Data* table, const GElf_Shdr& header) {
    const auto code = code_.find(header.sh_info);
    Elf_Scn* symbols = elf_getscn(elf_, header.sh_link);
    GElf_Shdr symbols_header;
    if (code == code_.end() || gelf_getshdr(symbols, &symbols_header) == nullptr) return {};
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(table, i, &relocation) != nullptr; ++i) {
      HK_TRY(CountName());
      GElf_Sym symbol;
      if (!gelf_getsym(elf_getdata(symbols, nullptr), GELF_R_SYM(relocation.r_info), &symbol)) {
        continue;
      }
      code->second.relocations[code->second.address + relocation.r_offset] =
          GELF_ST_TYPE(symbol.st_info) == STT_SECTION
              ? SectionName(symbol.st_shndx)
              : Name(elf_strptr(elf_, symbols_header.sh_link, symbol.st_name));
    }
    return {};
  }

  Status ReadSegments() {
    const uint64_t headers_end = header_.e_phoff + header_.e_phnum * sizeof(Elf32_Phdr);
    std::optional<GElf_Phdr> dynamic;
    for (int i = 0; i < header_.e_phnum; ++i) {
      GElf_Phdr segment;
      if (gelf_getphdr(elf_, i, &segment) == nullptr) return Damaged();
      if (segment.p_type == PT_DYNAMIC) dynamic = segment;
      if (segment.p_type != PT_LOAD) continue;
      loads_.push_back(segment);
      if ((segment.p_flags & PF_X) == 0) continue;
      // The file's own headers are often mapped with the code.
      const uint64_t skip =
          segment.p_offset == 0 && headers_end <= segment.p_filesz ? headers_end : 0;
      HK_TRY(AddCode(i, fmt::format("segment {}", i), segment.p_vaddr + skip,
                     segment.p_offset + skip, segment.p_filesz - skip));
    }
    return dynamic ? ReadDynamicSymbols(*dynamic) : Status();
  }

  // Null unless the file has `size` bytes for that address.
  Elf_Data* Loaded(uint64_t address, uint64_t size, Elf_Type type) const {
    for (const GElf_Phdr& load : loads_) {
      if (address - load.p_vaddr >= load.p_filesz) continue;
      return elf_getdata_rawchunk(elf_, load.p_offset + (address - load.p_vaddr), size, type);
    }
    return nullptr;
  }

  // Names are only a help, so tables that are missing or damaged are passed over.
  Status ReadDynamicSymbols(const GElf_Phdr& dynamic) {
    std::map<int64_t, uint64_t> tags;
    Elf_Data* entries = elf_getdata_rawchunk(elf_, dynamic.p_offset, dynamic.p_filesz, ELF_T_DYN);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(entries, i, &entry) != nullptr && entry.d_tag != DT_NULL; ++i) {
      tags[entry.d_tag] = entry.d_un.d_val;
    }
    // The second word of the hash table counts the symbols.
    const Elf_Data* hash = tags.contains(DT_HASH) ? Loaded(tags[DT_HASH], 8, ELF_T_WORD) : nullptr;
    const Elf_Data* strings = Loaded(tags[DT_STRTAB], tags[DT_STRSZ], ELF_T_BYTE);
    if (hash == nullptr || strings == nullptr) return {};
    const uint64_t count = static_cast<const uint32_t*>(hash->d_buf)[1];
    Elf_Data* table = Loaded(tags[DT_SYMTAB], count * sizeof(Elf32_Sym), ELF_T_SYM);
    const std::string_view names(static_cast<const char*>(strings->d_buf), strings->d_size);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(table, i, &symbol) != nullptr; ++i) {
      if (!NamesCode(symbol) || symbol.st_name >= names.size()) continue;
      const std::string_view name = names.substr(symbol.st_name, kMaxNameBytes);
      for (auto& [index, code] : code_) {
        HK_TRY(CountName());
        AddSymbol(code, symbol, std::string(name.substr(0, name.find('\0'))));
      }
    }
    return {};
  }

  Elf* elf_;
  GElf_Ehdr header_;
  std::span<const uint8_t> file_;
  std::map<size_t, Code> code_;  // by section or segment number
  std::vector<GElf_Phdr> loads_;
  uint64_t code_bytes_ = 0;
  size_t names_ = 0;
};

}  // namespace

Result<std::vector<Code>> ReadCode(std::span<const uint8_t> file) {
  if (file.size() < SELFMAG || std::memcmp(file.data(), ELFMAG, SELFMAG) != 0) {
    return BadInput("not an ELF file");
  }
  elf_version(EV_CURRENT);
  std::vector<char> image(file.begin(), file.end());  // libelf may write to it
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_memory(image.data(), image.size()), elf_end);
  GElf_Ehdr header;
  if (gelf_getehdr(elf.get(), &header) == nullptr) {
    return BadInput("damaged ELF file: its header is cut short or invalid");
  }
  if (header.e_machine != EM_QDSP6 || header.e_ident[EI_CLASS] != ELFCLASS32 ||
      header.e_ident[EI_DATA] != ELFDATA2LSB) {
    return BadInput(
        "not a Hexagon ELF file: machine {}, where Hexagon is {}, 32-bit, little-endian",
        header.e_machine, EM_QDSP6);
  }
  return Reader(elf.get(), header, file).Read();
}

}  // namespace hexkiln::isa
