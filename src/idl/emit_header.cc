#include <filesystem>
#include <set>

#include "idl/c_mapping.h"
#include "idl/emit.h"

namespace hexkiln::idl {
namespace {

class HeaderWriter {
 public:
  void operator()(const Constant& constant) {
    // Each of the interfaces that a program includes may have a version.
    if (constant.name == "IDL_VERSION") text_ += "#undef IDL_VERSION\n";
    text_ += fmt::format("#define {} {}\n\n", constant.name, constant.literal);
  }

  void operator()(const Enum& definition) {
    text_ += fmt::format("typedef enum {} {{\n", definition.name);
    for (const std::string& name : definition.enumerators) text_ += fmt::format("  {},\n", name);
    // Compilers for Hexagon would otherwise shrink the type.
    text_ += fmt::format("  _32BIT_PLACEHOLDER_{0} = 0x7fffffff\n}} {0};\n\n", definition.name);
  }

  void operator()(const Typedef& alias) {
    DefineSequence(*alias.type);
    text_ += fmt::format("typedef {};\n\n", Declarator(*alias.type, alias.name));
  }

  void operator()(const Type* structure) {
    for (const Variable& member : *structure->members) DefineElement(*member.type);
    text_ += fmt::format("typedef struct {} {{\n", structure->name);
    for (const Variable& member : *structure->members) {
      text_ += MemberLines(*member.type, member.name);
    }
    text_ += fmt::format("}} {};\n\n", structure->name);
  }

  void operator()(const Interface* interface) {
    for (const Method* method : interface->methods) {
      for (const Variable& parameter : method->parameters) DefineElement(*parameter.type);
    }
    if (interface->has_handle) {
      text_ += fmt::format(
          "#ifndef {0}_URI\n#define {0}_URI \"{1}\"\n#endif\n\n"
          "int {0}_open(const char* _uri, remote_handle64* _h);\n"
          "int {0}_close(remote_handle64 _h);\n",
          interface->name, UriOf(*interface));
    }
    for (const Method* method : interface->methods) text_ += Prototype(*interface, *method) + ";\n";
    text_ += '\n';
  }

  const std::string& text() const { return text_; }

 private:
  // A sequence needs a structure only as an element or behind a typedef. Any header may be the
  // first to define it.
  void DefineSequence(const Type& type) {
    if (!type.name.starts_with("hkrpc_seq_") || !defined_.insert(type.name).second) return;
    DefineElement(type);
    text_ += fmt::format(
        "#ifndef HKRPC_HAS_{0}\n#define HKRPC_HAS_{0}\ntypedef struct {{\n{1}}} {0};\n#endif\n\n",
        type.name, MemberLines(type, "data"));
  }

  void DefineElement(const Type& type) {
    if (type.kind == Type::Kind::kSequence) DefineSequence(*type.element);
  }

  std::string text_;
  std::set<std::string> defined_;
};

}  // namespace

std::string EmitHeader(const Model& model) {
  std::string includes;
  for (const std::string& name : model.includes) {
    includes += fmt::format("#include \"{}\"\n",
                            std::filesystem::path(name).replace_extension(".h").generic_string());
  }
  HeaderWriter writer;
  for (const Declaration& declaration : model.declarations) std::visit(writer, declaration);
  return fmt::format(R"(#pragma once

#include <hexkiln/fastrpc/remote.h>
#include <hexkiln/fastrpc/types.h>
{}
#ifdef __cplusplus
extern "C" {{
#endif

{}#ifdef __cplusplus
}}
#endif
)",
                     includes, writer.text());
}

}  // namespace hexkiln::idl
