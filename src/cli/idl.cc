#include "cli/command.h"
#include "idl/compiler.h"

namespace hexkiln::cli {
namespace {

class IdlCommand : public Command {
 public:
  std::vector<Argument> Arguments() override {
    return {
        {"IDL", &idl_, "The interface, X.idl", /*required=*/true},
        {"-o,--output-dir", &output_dir_, "Where X.h, X_stub.c and X_skel.c go (default: here)"},
        {.name = "-I,--include-dir",
         .value = &include_dirs_,
         .help = "A folder to search for #include files",
         .one_each = true},
    };
  }

  Result<Report> Run() override {
    const idl::Options options{output_dir_, {include_dirs_.begin(), include_dirs_.end()}};
    const idl::Compilation files = HK_TRY(idl::CompileToFiles(idl_, options));
    Report report;
    for (const auto& [key, file] :
         {std::pair{"header", &files.header}, {"stub", &files.stub}, {"skel", &files.skel}}) {
      report.json[key] = file->path.string();
      report.text += file->path.string() + "\n";
    }
    return report;
  }

 private:
  std::string idl_;
  std::string output_dir_;
  std::vector<std::string> include_dirs_;
};

const bool registered =
    Register<IdlCommand>("idl", "Generate a FastRPC header, stub and skel from an IDL file");

}  // namespace
}  // namespace hexkiln::cli
