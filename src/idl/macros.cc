#include "idl/macros.h"

#include <algorithm>

namespace hexkiln::idl {
namespace {

// A few lines of macros can ask for any amount of text.
constexpr size_t kMaxProducedBytes = 1 << 20;
constexpr size_t kMaxParameters = 127;

std::string Quoted(std::span<const Token> tokens) {
  std::string text = "\"";
  for (const Token& token : tokens) {
    if (token.follows_space && text.size() > 1) text += ' ';
    for (const char c : token.text) {
      if (c == '"' || c == '\\') text += '\\';
      text += c;
    }
  }
  return text + '"';
}

}  // namespace

Status Macros::Define(TokenCursor line) {
  const Token name = HK_TRY(line.ExpectName());
  Macro macro;
  macro.takes_arguments = !line.Peek().follows_space && line.Accept("(");
  if (macro.takes_arguments && !line.Accept(")")) {
    do {
      macro.parameters.push_back(HK_TRY(line.ExpectName()).text);
    } while (macro.parameters.size() < kMaxParameters && line.Accept(","));
    HK_TRY(line.Expect(")"));
  }
  macro.body.assign(line.rest().begin(), line.rest().end());
  if (!macro.body.empty() && (macro.body.front().text == "##" || macro.body.back().text == "##")) {
    return ErrorAt(name.where, "'##' needs a token on each side");
  }
  macros_[name.text] = std::move(macro);
  return {};
}

// Tokens wait on a stack, so that what a macro produces is read again along with what follows it.
// Below each replacement lies a kEnd token with the macro's name.
Result<std::vector<Token>> Macros::Expand(std::span<const Token> tokens, int depth) {
  Tokens pending(tokens.rbegin(), tokens.rend());
  Tokens output;
  while (FinishExpansions(pending), !pending.empty()) {
    Token token = pending.back();
    pending.pop_back();
    const auto found = macros_.find(token.text);
    Macro* macro = found != macros_.end() ? &found->second : nullptr;
    if (macro != nullptr && macro->expanding) token.expandable = false;
    if (macro != nullptr && macro->takes_arguments) {
      FinishExpansions(pending);
      if (pending.empty() || pending.back().text != "(") macro = nullptr;
    }
    if (macro == nullptr || !token.expandable) {
      output.push_back(token);
      continue;
    }
    if (depth > kMaxNesting) {
      return ErrorAt(token.where, "macro calls nest more than {} deep", kMaxNesting);
    }
    const std::vector<Tokens> arguments = HK_TRY(TakeArguments(token, *macro, pending));
    const Tokens replacement = HK_TRY(Substitute(token, *macro, arguments, depth));
    macro->expanding = true;
    pending.push_back({.kind = Token::Kind::kEnd, .text = token.text});
    pending.insert(pending.end(), replacement.rbegin(), replacement.rend());
  }
  return output;
}

void Macros::FinishExpansions(Tokens& pending) {
  for (; !pending.empty() && pending.back().kind == Token::Kind::kEnd; pending.pop_back()) {
    macros_.at(pending.back().text).expanding = false;
  }
}

Result<std::vector<Macros::Tokens>> Macros::TakeArguments(const Token& name, const Macro& macro,
                                                          Tokens& pending) {
  std::vector<Tokens> arguments;
  if (!macro.takes_arguments) return arguments;
  pending.pop_back();
  arguments.emplace_back();
  for (int open = 1;;) {
    FinishExpansions(pending);
    if (pending.empty()) return ErrorAt(name.where, "this call of '{}' has no ')'", name.text);
    const Token token = pending.back();
    pending.pop_back();
    HK_TRY(Charge({&token, 1}, name.where));
    open += token.text == "(" ? 1 : token.text == ")" ? -1 : 0;
    if (open == 0) break;
    if (open == 1 && token.text == ",") {
      arguments.emplace_back();
    } else {
      arguments.back().push_back(token);
    }
  }
  if (macro.parameters.empty() && arguments.size() == 1 && arguments[0].empty()) arguments.clear();
  if (arguments.size() != macro.parameters.size()) {
    return ErrorAt(name.where, "'{}' takes {} arguments, not {}", name.text,
                   macro.parameters.size(), arguments.size());
  }
  return arguments;
}

Result<Macros::Tokens> Macros::Substitute(const Token& name, const Macro& macro,
                                          const std::vector<Tokens>& arguments, int depth) {
  const auto argument_for = [&](const Token& token) -> const Tokens* {
    const auto found = std::ranges::find(macro.parameters, token.text);
    return found != macro.parameters.end() ? &arguments[found - macro.parameters.begin()] : nullptr;
  };
  HK_TRY(Charge(macro.body, name.where));
  Tokens output;
  bool left_is_empty = true;
  for (TokenCursor body(macro.body, name.where); !body.AtEnd();) {
    const bool pastes = body.Accept("##");
    const Token& token = body.Next();
    Tokens piece = {token};
    if (token.text == "#" && argument_for(body.Peek()) != nullptr) {
      piece = {HK_TRY(TokenOf(Quoted(*argument_for(body.Next())), name.where))};
    } else if (const Tokens* argument = argument_for(token)) {
      piece = pastes || body.Peek().text == "##" ? *argument : HK_TRY(Expand(*argument, depth + 1));
      HK_TRY(Charge(piece, name.where));
    }
    const bool joins = pastes && !left_is_empty && !piece.empty();
    if (joins) {
      output.back() =
          HK_TRY(TokenOf(fmt::format("{}{}", output.back().text, piece[0].text), name.where));
    }
    left_is_empty = piece.empty() && (!pastes || left_is_empty);
    output.insert(output.end(), piece.begin() + (joins ? 1 : 0), piece.end());
  }
  for (Token& token : output) token.where = name.where;
  return output;
}

Result<Token> Macros::TokenOf(std::string text, const Location& where) {
  const SourceFile& file = made_text_.emplace_back(SourceFile{.text = std::move(text)});
  const Result<Tokens> tokens = Tokenize(file);
  if (!tokens || tokens->size() != 2) return ErrorAt(where, "'##' does not give a single token");
  HK_TRY(Charge(*tokens, where));
  return tokens->front();
}

Status Macros::Charge(std::span<const Token> tokens, const Location& where) {
  for (const Token& token : tokens) produced_bytes_ += token.text.size();
  if (produced_bytes_ <= kMaxProducedBytes) return {};
  return ErrorAt(where, "macros expand to more than {} MiB", kMaxProducedBytes >> 20);
}

}  // namespace hexkiln::idl
