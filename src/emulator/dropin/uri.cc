#include "emulator/dropin/uri.h"

#include <charconv>
#include <span>

#include "base/text.h"

namespace hexkiln::emulator {

Result<Uri> Uri::Parse(std::string_view text) {
  constexpr std::string_view kScheme = "file:///";
  constexpr size_t kMaxBytes = 8192;
  if (text.size() > kMaxBytes) return BadInput("the URI is longer than {} bytes", kMaxBytes);

  const std::vector<std::string_view> fields = Split(text, '&');
  const std::string_view target = fields.front();
  const size_t question = target.find('?');
  Uri uri{.text = std::string(text)};
  if (target.starts_with(kScheme) && question != std::string_view::npos) {
    uri.library = target.substr(kScheme.size(), question - kScheme.size());
    uri.entry = target.substr(question + 1);
  } else if (!target.empty() && target.find_first_of(":/?") == std::string_view::npos) {
    uri.library = fmt::format("lib{}_skel.so", target);
    uri.entry = fmt::format("{}_skel_invoke", target);
  }
  if (uri.library.empty() || uri.entry.empty()) {
    return BadInput("the URI '{}' does not begin with file:///LIBRARY?ENTRY", text);
  }

  for (const std::string_view field : std::span(fields).subspan(1)) {
    const std::string_view value = field.substr(field.find('=') + 1);
    if (field == "_modver=1.0") uri.takes_handle = true;
    if (field.starts_with("_dom=")) uri.domain = value;
    if (field.starts_with("_session=")) {
      const char* begin = value.data();
      const char* end = begin + value.size();
      const auto [parsed, error] = std::from_chars(begin, end, uri.session);
      if (error != std::errc() || parsed != end || uri.session < 0) {
        return BadInput("'{}' in the URI is no session number", value);
      }
    }
  }
  return uri;
}

}  // namespace hexkiln::emulator
