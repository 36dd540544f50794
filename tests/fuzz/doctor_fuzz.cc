// Every reader of the doctor's takes any bytes, and either reads them or blames the input.
#include <flatbuffers/flatbuffer_builder.h>

#include "base/file.h"
#include "doctor/formats/artifact.h"
#include "doctor/manifest/manifest.h"
#include "doctor/system/library_path.h"
#include "support/folders.h"
#include "support/fuzz.h"
#include "support/results.h"

namespace hexkiln::doctor {
namespace {

using namespace std::string_literals;

constexpr const char* kUnit = R"([Service]
Environment="A=%i 1" \
  B='\''
UnsetEnvironment=B=' A
User=1
Group=2
EnvironmentFile=-/e/*
WorkingDirectory=~
DeviceAllow=x
ExecStart=-env C=${A} app
)";

template <class T>
std::string Bytes(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// A protobuf field that holds under 16 KiB.
std::string Field(int number, const std::string& bytes) {
  const uint8_t head[] = {static_cast<uint8_t>(number << 3 | 2),
                          static_cast<uint8_t>(bytes.size() | 0x80),
                          static_cast<uint8_t>(bytes.size() >> 7)};
  return std::string(std::begin(head), std::end(head)) + bytes;
}

std::string Context() {
  flatbuffers::FlatBufferBuilder builder;
  const auto table = [&](std::initializer_list<std::pair<int, flatbuffers::Offset<>>> fields,
                         uint8_t layout = 0) {
    const auto start = builder.StartTable();
    if (layout != 0) builder.AddElement<uint8_t>(6, layout);
    for (const auto& [field, offset] : fields) builder.AddOffset(4 + 2 * field, offset);
    return flatbuffers::Offset<>(builder.EndTable(start));
  };
  const auto graph = table({{2, table({{0, builder.CreateString("graph").Union()}})}});
  const auto info = table({{1, builder.CreateString("v2.25.0.240728104910").Union()},
                           {13, builder.CreateVector(&graph, 1).Union()}});
  builder.Finish(table({{0, table({{2, info}}, 1)}}));
  const std::string payload = "min_arch=73 vtcm_size=4194304 soc_type=SM8550";
  const uint64_t size = builder.GetSize();
  return "\0\0\0\2\0\0\0\3\0\0\0\0\0\0\0\1"s + Bytes(size) + Bytes(40 + size) +
         Bytes(payload.size()) +
         std::string(reinterpret_cast<const char*>(builder.GetBufferPointer()), size) + payload;
}

std::string Model() {
  const std::string input =
      Field(1, "x") + Field(2, Field(1, "\x08\x01" + Field(2, Field(1, "\x08\x04"))));
  const std::string weight =
      Field(8, "w") + Field(13, Field(1, "location") + Field(2, "w.data")) + "\x70\x01";
  const std::string context = Field(4, "EPContext") +
                              Field(5, Field(1, "source") + Field(4, "QNN")) +
                              Field(5, Field(1, "ep_cache_context") + Field(4, Context()));
  const std::string branch = Field(4, "If") + Field(5, Field(6, Field(5, weight)));
  return "\x08\x0a" + Field(7, Field(1, context) + Field(1, branch) + Field(11, input)) +
         Field(8, "\x10\x15");
}

template <class T>
void RequireBlame(const Result<T>& result) {
  test::FuzzRequire(result || result.error().kind == ErrorKind::kBadInput,
                    "an error blames the input");
}

void ReadEveryWay(std::string_view bytes) {
  const Result<Artifact> artifact = ReadArtifact("x.onnx", bytes);
  RequireBlame(artifact);
  if (artifact && artifact->elf) {
    for (const Elf::Symbol& symbol : artifact->elf->exports) {
      test::FuzzRequire(artifact->elf->Exports(symbol.name, symbol.version), "an export is found");
    }
  } else if (artifact && artifact->onnx) {
    for (const auto& node : artifact->onnx->contexts) RequireBlame(ContextOf(node, nullptr));
  }
  if (artifact) return;
  RequireBlame(ParseLoaderCache(bytes));
  RequireBlame(ParseUnit(Root("/nonexistent"), "app@one.service", {std::string(bytes)}));
  Permits({.mode = 0640}, bytes, {.uid = 1, .groups = {2}}, Access::kRead);
  const Result<Manifest> manifest = ParseManifest(bytes);
  RequireBlame(manifest);
  if (manifest) {
    const std::string text = FormatManifest(*manifest);
    test::FuzzRequire(FormatManifest(test::Must(ParseManifest(text))) == text,
                      "a manifest reads back");
  }
}

}  // namespace
}  // namespace hexkiln::doctor

std::vector<std::string> hexkiln::test::FuzzSeeds() {
  using namespace doctor;
  std::vector<std::string> seeds = {
      Context(),
      "\0\0\0\0TFL3"s + Context(),
      Model(),
      "glibc-ld.so.cache1.1" + Bytes(1) + std::string(28, '\0') + Bytes(77) + Bytes(72) +
          std::string(12, '\0') + "/lib/libx.so",
      kUnit,
      FormatManifest({.target = {{"soc", "SM8550"}},
                      .stages = {{"load", "ok"}},
                      .references = {{"m", {{"x", "a"}}, {{"y", "b"}}}},
                      .files = {{"m", {"00", 1, true, "n"}}}}),
  };
  for (const char* name : {"sample.so", "sample.dll", "sample.dlc"}) {
    const std::vector<uint8_t> bytes = Must(ReadFile(BuildDir() / "tests/doctor" / name));
    seeds.emplace_back(bytes.begin(), bytes.end());
  }
  return seeds;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  hexkiln::doctor::ReadEveryWay({reinterpret_cast<const char*>(data), size});
  return 0;
}
