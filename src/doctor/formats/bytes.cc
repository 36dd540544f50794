#include "doctor/formats/bytes.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <map>
#include <mutex>

#include "base/text.h"

namespace hexkiln::doctor {
namespace {

const RE2& Compiled(const char* pattern) {
  static std::mutex mutex;
  static std::map<std::string, RE2, std::less<>> cache;
  const std::lock_guard lock(mutex);
  return cache.try_emplace(pattern, pattern, RE2::Latin1).first->second;
}

}  // namespace

std::string_view Search(std::string_view bytes, const char* pattern) {
  std::string_view group;
  return RE2::PartialMatch(bytes, Compiled(pattern), &group) ? group : std::string_view();
}

std::vector<std::string> Fields(std::string_view text, std::string_view separators) {
  std::vector<std::string> fields;
  while (!text.empty()) {
    const std::string_view field = text.substr(0, text.find_first_of(separators));
    if (!Trim(field).empty()) fields.emplace_back(Trim(field));
    text = Slice(text, field.size() + 1);
  }
  return fields;
}

std::optional<Release> Release::Find(std::string_view text) {
  const auto parts = Fields(Search(text, R"((\d{1,6}\.\d{1,6}(?:\.\d{1,6})?))"), ".");
  if (parts.empty()) return std::nullopt;
  const auto part = [&](size_t i) { return i < parts.size() ? std::stoi(parts[i]) : 0; };
  return Release{part(0), part(1), part(2)};
}

std::string Release::Text() const { return fmt::format("{}.{}.{}", major, minor, patch); }

}  // namespace hexkiln::doctor
