// Reading untrusted bytes and text.
#pragma once

#include <compare>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hexkiln::doctor {

inline constexpr std::string_view kNul{"\0", 1};

// The part of the range that lies inside `bytes`.
inline std::string_view Slice(std::string_view bytes, uint64_t offset, uint64_t size = UINT64_MAX) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : std::string_view();
}

inline bool Holds(std::string_view bytes, uint64_t offset, uint64_t size) {
  return offset <= bytes.size() && size <= bytes.size() - offset;
}

// Little-endian; zero past the end.
template <class T>
T Load(std::string_view bytes, uint64_t offset) {
  T value{};
  if (Holds(bytes, offset, sizeof value)) std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

// Up to the first NUL.
inline std::string_view CString(std::string_view bytes) {
  return bytes.substr(0, bytes.find('\0'));
}

inline bool Contains(std::string_view bytes, std::string_view part) {
  return bytes.find(part) != std::string_view::npos;
}

// The first group of the first match of an RE2 pattern, which sees one character in each byte.
// Empty if there is none.
std::string_view Search(std::string_view bytes, const char* pattern);

// The trimmed fields that are not empty.
std::vector<std::string> Fields(std::string_view text, std::string_view separators = " \t\n");

// "2.47.0". Parts that are not given count as zero.
struct Release {
  int major = 0;
  int minor = 0;
  int patch = 0;

  // From the first dotted number in `text`: "v2.47.0.2606", "GLIBC_2.38".
  static std::optional<Release> Find(std::string_view text);
  Release WithoutPatch() const { return {major, minor, 0}; }
  std::string Text() const;
  auto operator<=>(const Release&) const = default;
};

}  // namespace hexkiln::doctor
