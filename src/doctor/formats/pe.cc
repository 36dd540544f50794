#include "doctor/formats/pe.h"

namespace hexkiln::doctor {
namespace {

constexpr uint64_t kMaxSections = 96;  // the Windows loader's limit
constexpr uint64_t kMaxImports = 4096;
constexpr uint64_t kMaxExports = 65536;  // an ordinal has 16 bits
constexpr uint64_t kMaxNameBytes = 4096;
constexpr uint64_t kSectionBytes = 40;

enum Directory { kExports = 0, kImports = 1, kResources = 2, kLoadConfig = 10, kManagedCode = 14 };

class Image {
 public:
  Image(std::string_view bytes, std::string_view directories, std::string_view sections)
      : bytes_(bytes), directories_(directories), sections_(sections) {}

  // From a relative virtual address to the end of its section.
  std::string_view At(uint32_t address) const {
    for (size_t at = 0; at < sections_.size() && address != 0; at += kSectionBytes) {
      const uint32_t offset = address - Load<uint32_t>(sections_, at + 12);
      const auto size = Load<uint32_t>(sections_, at + 16);
      if (offset < size)
        return Slice(Slice(bytes_, Load<uint32_t>(sections_, at + 20), size), offset);
    }
    return {};
  }

  std::string_view Name(uint32_t address) const {
    return CString(At(address).substr(0, kMaxNameBytes));
  }

  std::string_view Table(Directory directory) const {
    return At(Load<uint32_t>(directories_, uint64_t{8} * directory));
  }

 private:
  std::string_view bytes_, directories_, sections_;
};

PeMachine MachineOf(uint16_t id, std::string_view load_config) {
  // A hybrid file passes for x64 or ARM64; only its CHPE metadata pointer tells.
  constexpr uint32_t kChpeOffset = 200;
  const bool hybrid = Load<uint32_t>(load_config, 0) >= kChpeOffset + 8 &&
                      Load<uint64_t>(load_config, kChpeOffset) != 0;
  switch (id) {
    case 0x014c:
      return PeMachine::kX86;
    case 0x8664:
      return hybrid ? PeMachine::kArm64Ec : PeMachine::kX64;
    case 0xaa64:
      return hybrid ? PeMachine::kArm64X : PeMachine::kArm64;
    default:
      return PeMachine::kOther;
  }
}

std::optional<Release> FileVersion(std::string_view resources) {
  const size_t at = resources.find("\xbd\x04\xef\xfe");  // the signature of VS_FIXEDFILEINFO
  if (at == std::string_view::npos) return std::nullopt;
  return Release{Load<uint16_t>(resources, at + 10), Load<uint16_t>(resources, at + 8),
                 Load<uint16_t>(resources, at + 14)};
}

}  // namespace

std::string_view PeMachineName(PeMachine machine) {
  constexpr std::string_view kNames[] = {"unknown", "x86", "x64", "arm64", "arm64ec", "arm64x"};
  return kNames[static_cast<int>(machine)];
}

bool CanShareProcess(PeMachine a, PeMachine b) {
  using enum PeMachine;
  const auto in_x64 = [](PeMachine m) { return m == kX64 || m == kArm64Ec || m == kArm64X; };
  const auto in_arm64 = [](PeMachine m) { return m == kArm64 || m == kArm64X; };
  return a == b || (in_x64(a) && in_x64(b)) || (in_arm64(a) && in_arm64(b));
}

Result<Pe> ReadPe(std::string_view bytes) {
  const std::string_view header = Slice(bytes, Load<uint32_t>(bytes, 0x3c));
  const uint64_t section_count = Load<uint16_t>(header, 6);
  const uint64_t optional_bytes = Load<uint16_t>(header, 20);
  if (Load<uint32_t>(header, 0) != 0x4550 || section_count > kMaxSections ||
      !Holds(header, 24 + optional_bytes, section_count * kSectionBytes)) {
    return BadInput("the PE header is truncated or malformed");
  }
  const std::string_view optional = header.substr(24, optional_bytes);
  const std::string_view sections =
      header.substr(24 + optional_bytes, section_count * kSectionBytes);
  for (size_t at = 0; at < sections.size(); at += kSectionBytes) {
    const auto size = Load<uint32_t>(sections, at + 16);
    const auto offset = Load<uint32_t>(sections, at + 20);
    if (size > 0 && !Holds(bytes, offset, size)) {
      return BadInput("truncated: a section of {} bytes at offset {}, in a file of {} bytes", size,
                      offset, bytes.size());
    }
  }
  const bool is_64_bit = Load<uint16_t>(optional, 0) == 0x20b;
  const Image image(bytes, Slice(optional, is_64_bit ? 112 : 96), sections);

  Pe pe{.machine = MachineOf(Load<uint16_t>(header, 4), image.Table(kLoadConfig)),
        .is_library = (Load<uint16_t>(header, 22) & 0x2000) != 0,
        .is_managed = !image.Table(kManagedCode).empty(),
        .file_version = FileVersion(image.Table(kResources))};

  const std::string_view imports = image.Table(kImports);
  for (uint64_t i = 0; const auto name = Load<uint32_t>(imports, 20 * i + 12); ++i) {
    if (i == kMaxImports) return BadInput("imports more than {} DLLs", kMaxImports);
    pe.needed.push_back(image.Name(name));
  }
  const std::string_view exports = image.Table(kExports);
  const uint64_t name_count = Load<uint32_t>(exports, 24);
  const std::string_view names = image.At(Load<uint32_t>(exports, 32));
  if (name_count > kMaxExports || !Holds(names, 0, 4 * name_count)) {
    return BadInput("the export table is malformed");
  }
  for (uint64_t i = 0; i < name_count; ++i) {
    pe.exports.push_back(image.Name(Load<uint32_t>(names, 4 * i)));
  }
  return pe;
}

}  // namespace hexkiln::doctor
