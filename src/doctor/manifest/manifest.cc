#include "doctor/manifest/manifest.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "doctor/formats/bytes.h"

namespace hexkiln::doctor {

using Json = nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Stage, name, status)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest::Reference, model, inputs, outputs)

void to_json(Json& json, const Manifest::File& file) {
  json = {{"sha256", file.sha256}, {"size", file.size}};
  if (file.executable) json["executable"] = true;
  if (!file.link.empty()) json["link"] = file.link;
}

void from_json(const Json& json, Manifest::File& file) {
  file = {ToLower(Trim(json.at("sha256").get<std::string>())), json.at("size"),
          json.value("executable", false), json.value("link", "")};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest, versions, target, prerequisites, checks,
                                                stages, references, files)

namespace {

constexpr std::string_view kFormat = "hexkiln-manifest";
constexpr int kMaxDepth = 32;

// Throws Json::exception.
Result<Json> ParseObject(std::string_view text) {
  bool too_deep = false;
  Json json = Json::parse(DecodeText(text), [&](int depth, Json::parse_event_t, Json&) {
    too_deep |= depth > kMaxDepth;
    return !too_deep;
  });
  if (too_deep) return BadInput("it nests more than {} deep", kMaxDepth);
  if (!json.is_object()) return BadInput("it is not a JSON object");
  return json;
}

// Without the library's "[json.exception.parse_error.101] ".
Failure Malformed(const Json::exception& error) {
  const std::string_view text = error.what();
  return BadInput("{}", Slice(text, text.find("] ") + 2, 400));
}

}  // namespace

std::string FormatManifest(const Manifest& manifest) {
  Json json = manifest;
  json["format"] = kFormat;
  json["version"] = Manifest::kVersion;
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

Result<Manifest> ParseManifest(std::string_view text) try {
  const Json json = HK_TRY(ParseObject(text));
  if (json.value("format", "") != kFormat) return BadInput("it is not a Hexkiln manifest");
  if (json.at("version") != Manifest::kVersion) {
    return BadInput("its format has version {}, and this Hexkiln reads version {}",
                    json.at("version").dump(), Manifest::kVersion);
  }
  if (!json.contains("files")) return BadInput("it has no 'files'");
  return json.get<Manifest>();
} catch (const Json::exception& error) {
  return Malformed(error);
}

Result<std::vector<Manifest::Stage>> ParseStages(std::string_view text) try {
  return HK_TRY(ParseObject(text)).at("stages").get<std::vector<Manifest::Stage>>();
} catch (const Json::exception& error) {
  return Malformed(error);
}

}  // namespace hexkiln::doctor
