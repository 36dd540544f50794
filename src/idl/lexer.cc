#include "idl/lexer.h"

#include <algorithm>

#include "base/text.h"

namespace hexkiln::idl {
namespace {

constexpr size_t kMaxNameBytes = 256;
constexpr std::string_view kPairs[] = {"::", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "##"};

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool IsLineEnd(char c) { return c == '\n'; }

class Lexer {
 public:
  explicit Lexer(const SourceFile& file) : rest_(file.text), where_{&file} {}

  Result<Token> Next() {
    Token token{.starts_line = std::exchange(first_, false)};
    HK_TRY(SkipSpace(token));
    token.where = where_;
    if (rest_.empty()) return token;
    const auto [kind, length] = Measure();
    token.kind = kind;
    token.text = rest_.substr(0, length);
    Advance(length);
    return token;
  }

 private:
  char At(size_t index) const { return index < rest_.size() ? rest_[index] : '\0'; }

  void Advance(size_t count) {
    for (; count > 0; --count, rest_.remove_prefix(1)) {
      const bool ends_line = IsLineEnd(At(0));
      where_.line += ends_line ? 1 : 0;
      where_.column = ends_line ? 1 : where_.column + 1;
    }
  }

  // A backslash that ends a line joins it to the next, even with blanks after it.
  bool SkipContinuation() {
    if (At(0) != '\\') return false;
    size_t end = 1;
    while (At(end) == ' ' || At(end) == '\t') ++end;
    if (!IsLineEnd(At(end))) return false;
    Advance(end + 1);
    return true;
  }

  Status SkipSpace(Token& token) {
    for (; !rest_.empty(); token.follows_space = true) {
      if (rest_.starts_with("/*")) {
        const size_t end = rest_.find("*/", 2);
        if (end == std::string_view::npos) return ErrorAt(where_, "this comment never ends");
        Advance(end + 2);
      } else if (rest_.starts_with("//")) {
        while (!rest_.empty() && !IsLineEnd(At(0))) {
          if (!SkipContinuation()) Advance(1);
        }
      } else if (std::string_view(" \t\v\f\n").find(At(0)) != std::string_view::npos) {
        token.starts_line |= IsLineEnd(At(0));
        Advance(1);
      } else if (!SkipContinuation()) {
        break;
      }
    }
    return {};
  }

  // Zero if no quoted text starts here and ends on this line.
  size_t QuotedLength() {
    const size_t open = At(0) == 'L' ? 1 : 0;
    const char quote = At(open);
    if ((quote != '"' && quote != '\'') || unclosed_line_ == where_.line) return 0;
    for (size_t i = open + 1; i < rest_.size() && !IsLineEnd(At(i)); ++i) {
      if (At(i) == quote) return i + 1;
      if (At(i) == '\\' && !IsLineEnd(At(i + 1))) ++i;
    }
    unclosed_line_ = where_.line;  // or a line of quotes would be searched once for each
    return 0;
  }

  std::pair<Token::Kind, size_t> Measure() {
    using enum Token::Kind;
    if (const size_t length = QuotedLength(); length > 0) {
      return {At(length - 1) == '"' ? kString : kCharacter, length};
    }
    size_t length = 1;
    if (IsLetter(At(0))) {
      while (IsLetter(At(length)) || IsDigit(At(length))) ++length;
      return {kName, length};
    }
    if (IsDigit(At(0)) || (At(0) == '.' && IsDigit(At(1)))) {
      const bool hexadecimal = At(1) == 'x' || At(1) == 'X';
      for (;; ++length) {
        const char c = At(length);
        const bool exponent_sign = (c == '+' || c == '-') && (At(length - 1) | 0x20) == 'e';
        if (!IsLetter(c) && !IsDigit(c) && c != '.' && (!exponent_sign || hexadecimal)) break;
      }
      return {kNumber, length};
    }
    // Keep a UTF-8 character whole, for the error message.
    while ((At(0) & 0x80) != 0 && (At(length) & 0xC0) == 0x80) ++length;
    return {kSymbol, std::ranges::count(kPairs, rest_.substr(0, 2)) > 0 ? 2 : length};
  }

  std::string_view rest_;
  Location where_;
  bool first_ = true;
  int unclosed_line_ = 0;
};

}  // namespace

Result<std::vector<Token>> Tokenize(const SourceFile& file) {
  Lexer lexer(file);
  std::vector<Token> tokens;
  do {
    tokens.push_back(HK_TRY(lexer.Next()));
  } while (tokens.back().kind != Token::Kind::kEnd);
  return tokens;
}

const Token& TokenCursor::Next() {
  const Token& token = Peek();
  if (!AtEnd()) tokens_ = tokens_.subspan(1);
  return token;
}

bool TokenCursor::Accept(std::string_view text) {
  if (Peek().text != text) return false;
  Next();
  return true;
}

Status TokenCursor::Expect(std::string_view text) {
  if (!Accept(text)) return Unexpected(fmt::format("'{}'", text));
  return {};
}

Result<Token> TokenCursor::ExpectName() {
  if (Peek().kind != Token::Kind::kName) return Unexpected("a name");
  if (Peek().text.size() > kMaxNameBytes) {
    return ErrorAt(Peek().where, "a name may have at most {} characters", kMaxNameBytes);
  }
  return Next();
}

Failure TokenCursor::Unexpected(std::string_view wanted) const {
  if (AtEnd()) return ErrorAt(Peek().where, "expected {}, but nothing follows", wanted);
  return ErrorAt(Peek().where, "expected {}, found '{}'", wanted,
                 Printable(Peek().text.substr(0, 40)));
}

}  // namespace hexkiln::idl
