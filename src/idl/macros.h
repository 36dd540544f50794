// The preprocessor's macros: with and without parameters, with # and ##.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <vector>

#include "base/result.h"
#include "idl/lexer.h"

namespace hexkiln::idl {

class Macros {
 public:
  // `line` is what follows #define.
  Status Define(TokenCursor line);
  void Undefine(std::string_view name) { macros_.erase(name); }
  bool IsDefined(std::string_view name) const { return macros_.contains(name); }

  // What a macro produces has the location of its use, and lives as long as this object.
  Result<std::vector<Token>> Expand(std::span<const Token> tokens, int depth = 0);

 private:
  using Tokens = std::vector<Token>;

  struct Macro {
    bool takes_arguments = false;
    std::vector<std::string_view> parameters;
    Tokens body;
    bool expanding = false;
  };

  void FinishExpansions(Tokens& pending);
  Result<std::vector<Tokens>> TakeArguments(const Token& name, const Macro& macro, Tokens& pending);
  Result<Tokens> Substitute(const Token& name, const Macro& macro,
                            const std::vector<Tokens>& arguments, int depth);
  Result<Token> TokenOf(std::string text, const Location& where);
  Status Charge(std::span<const Token> tokens, const Location& where);

  std::map<std::string_view, Macro> macros_;
  std::deque<SourceFile> made_text_;
  size_t produced_bytes_ = 0;
};

}  // namespace hexkiln::idl
