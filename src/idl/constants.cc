#include "idl/constants.h"

#include <fmt/ranges.h>

#include <cmath>
#include <limits>

namespace hexkiln::idl {
namespace {

std::string IntegerLiteral(Integer value) {
  if (value == INT64_MIN) return "(-9223372036854775807 - 1)";
  if (value < 0) return fmt::format("({})", static_cast<int64_t>(value));
  return fmt::format("{}{}", static_cast<uint64_t>(value), value > INT64_MAX ? "u" : "");
}

std::string TextLiteral(const Text& text) {
  // A wide string is an array, because C's wchar_t is not 16 bits everywhere.
  if (text.wide) {
    const std::vector<uint16_t> units(text.units.c_str(),
                                      text.units.c_str() + text.units.size() + 1);
    return fmt::format("((const _wchar_t[]){{{}}})", fmt::join(units, ", "));
  }
  std::string literal = "\"";
  for (const char16_t unit : text.units) {
    const bool plain = unit >= ' ' && unit <= '~' && unit != '"' && unit != '\\' && unit != '?';
    literal += plain ? std::string(1, static_cast<char>(unit)) : fmt::format("\\{:03o}", +unit);
  }
  return literal + '"';
}

}  // namespace

Result<Value> Convert(const Value& value, const Type& type, const Location& where) {
  using enum Type::Kind;
  const Integer* whole = std::get_if<Integer>(&value);
  const Text* text = std::get_if<Text>(&value);
  if (type.kind == kString) {
    const bool wide = type.element->bytes > 1;
    if (text == nullptr || (text->wide && !wide)) return ErrorAt(where, "expected a string");
    return Text{text->units, wide};
  }
  if (type.kind == kReal) {
    if (text != nullptr) return ErrorAt(where, "expected a number");
    const double real = whole != nullptr ? static_cast<double>(*whole) : std::get<double>(value);
    if (type.bytes == sizeof(float) && std::abs(real) > std::numeric_limits<float>::max()) {
      return ErrorAt(where, "{} does not fit a float", real);
    }
    return real;
  }
  if (type.kind != kSigned && type.kind != kUnsigned && type.kind != kEnum) {
    return ErrorAt(where, "a constant must be a number, a character, an enumerator or a string");
  }
  if (whole == nullptr) return ErrorAt(where, "expected an integer");
  const Integer span = Integer{1} << (8 * type.bytes);
  if (*whole < -span / 2 || *whole >= span) {
    return ErrorAt(where, "{} does not fit {} bits", *whole, 8 * type.bytes);
  }
  const Integer bits = *whole & (span - 1);
  return type.kind == kSigned && bits >= span / 2 ? bits - span : bits;
}

std::string LiteralOf(const Value& value) {
  if (const Integer* whole = std::get_if<Integer>(&value)) return IntegerLiteral(*whole);
  if (const Text* text = std::get_if<Text>(&value)) return TextLiteral(*text);
  const double real = std::get<double>(value);
  return std::signbit(real) ? fmt::format("({:#})", real) : fmt::format("{:#}", real);
}

std::optional<std::array<uint32_t, 3>> VersionOf(const Value& value) {
  const Text* text = std::get_if<Text>(&value);
  if (text == nullptr) return std::nullopt;
  std::array<uint32_t, 3> version{};
  size_t part = 0;
  int digits = 0;
  for (const char16_t unit : text->units) {
    if (unit == '.' && digits > 0 && part < 2) {
      ++part;
      digits = 0;
    } else if (unit >= '0' && unit <= '9' && ++digits <= 9) {
      version[part] = version[part] * 10 + (unit - '0');
    } else {
      return std::nullopt;
    }
  }
  return part == 2 && digits > 0 ? std::optional(version) : std::nullopt;
}

}  // namespace hexkiln::idl
