// Splits IDL source into tokens, as a C preprocessor does.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace hexkiln::idl {

// Of includes, macro calls, scopes, types and expressions.
inline constexpr int kMaxNesting = 64;

struct SourceFile {
  std::string path;
  std::string text;         // as DecodeText gives it
  std::string included_as;  // the main file's #include that led here; empty for that file itself
};

struct Location {
  const SourceFile* file = nullptr;
  int line = 1;
  int column = 1;  // in bytes
};

// "file:line:column: message".
template <class... Args>
Failure ErrorAt(const Location& where, fmt::format_string<Args...> format, Args&&... args) {
  return BadInput("{}:{}:{}: {}", where.file->path, where.line, where.column,
                  fmt::vformat(format.get(), fmt::make_format_args(args...)));
}

struct Token {
  // A stray byte is a kSymbol, and is an error only if it reaches the parser.
  enum class Kind { kName, kNumber, kString, kCharacter, kSymbol, kEnd };

  Kind kind = Kind::kEnd;
  std::string_view text;
  Location where;
  bool starts_line = false;
  bool follows_space = false;
  bool expandable = true;
};

// The last token is kEnd. `file` must outlive them all.
Result<std::vector<Token>> Tokenize(const SourceFile& file);

// Reads tokens in order, and `end` for ever after them.
class TokenCursor {
 public:
  TokenCursor(std::span<const Token> tokens, const Location& end)
      : tokens_(tokens), end_{.where = end} {}

  const Token& Peek() const { return tokens_.empty() ? end_ : tokens_.front(); }
  bool AtEnd() const { return Peek().kind == Token::Kind::kEnd; }
  std::span<const Token> rest() const { return tokens_; }

  const Token& Next();
  bool Accept(std::string_view text);
  Status Expect(std::string_view text);
  Result<Token> ExpectName();

  // "expected <wanted>, found <the next token>".
  Failure Unexpected(std::string_view wanted) const;

 private:
  std::span<const Token> tokens_;
  Token end_;
};

}  // namespace hexkiln::idl
