#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "isa/listing/listing.h"

namespace hexkiln::cli {
namespace {

// As JSON, a word takes several hundred bytes of memory.
constexpr size_t kMaxJsonCodeBytes = 16 << 20;

Json& AddWord(Report& report, uint32_t word, const std::string& text) {
  Json& entry = report.json["words"].emplace_back();
  entry["word"] = fmt::format("{:#010x}", word);
  entry["text"] = text;
  return entry;
}

class DisasmCommand : public Command {
 public:
  std::vector<Argument> Arguments() override {
    return {{"FILE", &file_, "A Hexagon ELF object, program or shared library"},
            {"--word", &words_, "Words in hex, each decoded alone"}};
  }

  Result<Report> Run() override {
    if (file_.empty() == words_.empty()) return BadInput("give either FILE or --word; see --help");
    Report report;
    report.json["words"] = Json::array();
    HK_TRY(file_.empty() ? ListWords(report) : ListFile(report));
    return report;
  }

 private:
  Status ListWords(Report& report) const {
    for (const std::string& digits : words_) {
      const uint32_t word = HK_TRY(isa::ParseWord(digits));
      const isa::Readings readings = isa::ReadAlone(word);
      Json& entry = AddWord(report, word, readings.text);
      report.text += fmt::format("{:08x}  {}", word, readings.text);
      if (!readings.alternative.empty()) {
        entry["alternative"] = readings.alternative;
        report.text += "  // or: " + readings.alternative;
      }
      report.text += '\n';
    }
    return {};
  }

  Status ListFile(Report& report) const {
    const std::vector<uint8_t> file = HK_TRY(ReadFile(file_, isa::kMaxElfBytes));
    const std::vector<isa::Code> all = HK_TRY(Within(file_, isa::ReadCode(file)));
    size_t code_bytes = 0;
    for (const isa::Code& code : all) code_bytes += 4 * code.words.size();
    if (wants_json && code_bytes > kMaxJsonCodeBytes) {
      return BadInput("{}: more than {} MiB of code; list it without --json", file_,
                      kMaxJsonCodeBytes >> 20);
    }
    if (all.empty()) Note(file_ + " holds no code");
    for (const isa::Code& code : all) {
      report.text += fmt::format("{}[{}]\n", report.text.empty() ? "" : "\n", Printable(code.name));
      isa::List(code, all, [&](const isa::Line& line) {
        if (!wants_json) {
          report.text += isa::Format(line);
          return;
        }
        Json& entry = AddWord(report, line.word, line.text);
        entry["address"] = line.address;
        entry["ends_packet"] = !line.packet_end.empty();
        if (!line.symbol.empty()) entry["symbol"] = line.symbol;
        if (!line.note.empty()) entry["note"] = line.note;
      });
    }
    return {};
  }

  std::string file_;
  std::vector<std::string> words_;
};

const bool registered = Register<DisasmCommand>("disasm", "Disassemble Hexagon code, HMX included");

}  // namespace
}  // namespace hexkiln::cli
