#include "idl/expression.h"

#include <charconv>
#include <cmath>

namespace hexkiln::idl {
namespace {

constexpr size_t kMaxTextUnits = 4096;
constexpr Integer kLargest = UINT64_MAX;

struct BinaryOperator {
  std::string_view text;
  int precedence;
};

constexpr int kAdditive = 9;
constexpr BinaryOperator kOperators[] = {
    {"||", 1}, {"&&", 2}, {"|", 3}, {"^", 4},  {"&", 5},  {"==", 6},
    {"!=", 6}, {"<", 7},  {">", 7}, {"<=", 7}, {">=", 7}, {"<<", 8},
    {">>", 8}, {"+", 9},  {"-", 9}, {"*", 10}, {"/", 10}, {"%", 10},
};

int PrecedenceOf(const Token& token) {
  for (const BinaryOperator& known : kOperators) {
    if (token.text == known.text) return known.precedence;
  }
  return 0;
}

Integer Abs(Integer value) { return value < 0 ? -value : value; }

template <class T, class... Base>
bool ParseWhole(std::string_view text, T& value, Base... base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc() && end == text.data() + text.size();
}

Result<Value> NumberOf(const Token& token) {
  std::string_view text = token.text;
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  if (!hexadecimal && text.find_first_of(".eE") != std::string_view::npos) {
    if (text.ends_with('f') || text.ends_with('F')) text.remove_suffix(1);
    if (double real = 0; ParseWhole(text, real)) return real;
  } else {
    text = text.substr(0, text.find_last_not_of("uUlL") + 1).substr(hexadecimal ? 2 : 0);
    const int base = hexadecimal ? 16 : text.starts_with('0') ? 8 : 10;
    if (uint64_t whole = 0; ParseWhole(text, whole, base)) return Integer{whole};
  }
  return ErrorAt(token.where, "'{}' is not a number that fits 64 bits", token.text.substr(0, 40));
}

// Takes what follows a backslash.
std::optional<char16_t> TakeEscape(std::string_view& text) {
  constexpr std::string_view kLetters = "abfnrtv\\'\"?";
  constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\'\"?";
  if (const size_t index = kLetters.find(text[0]); index != std::string_view::npos) {
    text.remove_prefix(1);
    return kMeanings[index];
  }
  const size_t max_digits = text[0] == 'u' ? 4 : text[0] == 'x' ? 2 : 3;
  const int base = max_digits == 3 ? 8 : 16;
  if (base == 16) text.remove_prefix(1);
  uint16_t unit = 0;
  const std::string_view digits = text.substr(0, max_digits);
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), unit, base);
  text.remove_prefix(end - text.data());
  return error == std::errc() ? std::optional<char16_t>(unit) : std::nullopt;
}

Status AppendQuoted(const Token& token, Text& text) {
  const bool wide = token.text.starts_with('L');
  text.wide |= wide;
  std::string_view rest = token.text.substr(wide ? 2 : 1);
  for (rest.remove_suffix(1); !rest.empty();) {
    const auto byte = static_cast<uint8_t>(rest[0]);
    rest.remove_prefix(1);
    if (wide && byte >= 0x80) return ErrorAt(token.where, "write wide characters as \\uNNNN");
    const std::optional<char16_t> unit = byte == '\\' ? TakeEscape(rest) : byte;
    if (!unit || (*unit > 0xff && !wide)) return ErrorAt(token.where, "bad escape sequence");
    text.units += *unit;
    if (text.units.size() > kMaxTextUnits) {
      return ErrorAt(token.where, "a string may have at most {} characters", kMaxTextUnits);
    }
  }
  return {};
}

Result<Value> ApplyToIntegers(const Token& token, Integer a, Integer b) {
  const std::string_view op = token.text;
  const bool shifts = op == "<<" || op == ">>";
  if (shifts && (b < 0 || b > 63)) return ErrorAt(token.where, "a shift must be by 0 to 63 bits");
  if ((op == "/" || op == "%") && b == 0) return ErrorAt(token.where, "division by zero");
  if (op == "<<") b = Integer{1} << b;
  const bool multiplies = op == "*" || op == "<<";
  const bool overflows = multiplies && b != 0 && Abs(a) > kLargest / Abs(b);
  Integer result = 0;
  if (multiplies && !overflows) result = a * b;
  if (op == "/") result = a / b;
  if (op == "%") result = a % b;
  if (op == "+") result = a + b;
  if (op == "-") result = a - b;
  if (op == ">>") result = a >> b;
  if (op == "&") result = a & b;
  if (op == "^") result = a ^ b;
  if (op == "|") result = a | b;
  if (op == "<") result = a < b;
  if (op == ">") result = a > b;
  if (op == "<=") result = a <= b;
  if (op == ">=") result = a >= b;
  if (op == "==") result = a == b;
  if (op == "!=") result = a != b;
  if (op == "&&") result = a != 0 && b != 0;
  if (op == "||") result = a != 0 || b != 0;
  if (overflows || Abs(result) > kLargest) {
    return ErrorAt(token.where, "the result does not fit 64 bits");
  }
  return result;
}

Result<Value> Apply(const Token& token, const Value& left, const Value& right) {
  if (std::holds_alternative<Text>(left) || std::holds_alternative<Text>(right)) {
    return ErrorAt(token.where, "'{}' does not apply to a string", token.text);
  }
  if (std::holds_alternative<Integer>(left) && std::holds_alternative<Integer>(right)) {
    return ApplyToIntegers(token, std::get<Integer>(left), std::get<Integer>(right));
  }
  const auto real = [](const Value& value) {
    const Integer* whole = std::get_if<Integer>(&value);
    return whole != nullptr ? static_cast<double>(*whole) : std::get<double>(value);
  };
  const double a = real(left);
  const double b = real(right);
  if (PrecedenceOf(token) < kAdditive || token.text == "%") {
    return ErrorAt(token.where, "'{}' applies only to integers", token.text);
  }
  const char op = token.text[0];
  if (op == '/' && b == 0) return ErrorAt(token.where, "division by zero");
  const double result = op == '+' ? a + b : op == '-' ? a - b : op == '*' ? a * b : a / b;
  if (!std::isfinite(result)) return ErrorAt(token.where, "the result does not fit a double");
  return result;
}

bool IsTrue(const Value& value) {
  const Integer* whole = std::get_if<Integer>(&value);
  return whole == nullptr || *whole != 0;
}

// `live` is false in an operand that && || or ?: leaves out, where arithmetic cannot fail.
class Reader {
 public:
  Reader(TokenCursor& cursor, const NameReader& read_name)
      : cursor_(cursor), read_name_(read_name) {}

  Result<Value> Conditional(int depth, bool live) {
    Value condition = HK_TRY(Binary(1, depth, live));
    if (!cursor_.Accept("?")) return condition;
    Value yes = HK_TRY(Conditional(depth + 1, live && IsTrue(condition)));
    HK_TRY(cursor_.Expect(":"));
    Value no = HK_TRY(Conditional(depth + 1, live && !IsTrue(condition)));
    return IsTrue(condition) ? yes : no;
  }

  Result<Value> Binary(int min_precedence, int depth, bool live) {
    Value left = HK_TRY(Unary(depth, live));
    while (PrecedenceOf(cursor_.Peek()) >= min_precedence) {
      const Token& op = cursor_.Next();
      const bool decided = op.text == (IsTrue(left) ? "||" : "&&");
      const Value right = HK_TRY(Binary(PrecedenceOf(op) + 1, depth + 1, live && !decided));
      if (live) left = HK_TRY(Apply(op, left, right));
    }
    return left;
  }

 private:
  Result<Value> Unary(int depth, bool live) {
    Token op = cursor_.Peek();
    if (depth > kMaxNesting) {
      return ErrorAt(op.where, "this expression nests more than {} deep", kMaxNesting);
    }
    if (cursor_.Accept("(")) {
      Value value = HK_TRY(Conditional(depth + 1, live));
      HK_TRY(cursor_.Expect(")"));
      return value;
    }
    if (op.text != "+" && op.text != "-" && op.text != "~" && op.text != "!") return Primary();
    cursor_.Next();
    const Value operand = HK_TRY(Unary(depth + 1, live));
    // As 0 + x, 0 - x, -1 ^ x and 0 == x.
    const Integer left = op.text == "~" ? -1 : 0;
    op.text = op.text == "~" ? "^" : op.text == "!" ? "==" : op.text;
    return Apply(op, left, operand);
  }

  Result<Value> Primary() {
    using enum Token::Kind;
    const Token& token = cursor_.Peek();
    if (token.kind == kName || token.text == "::") return read_name_(cursor_);
    if (token.kind == kNumber) return NumberOf(cursor_.Next());
    Text text;
    if (token.kind == kCharacter) {
      HK_TRY(AppendQuoted(cursor_.Next(), text));
      if (text.units.size() != 1) return ErrorAt(token.where, "expected a single character");
      return Integer{text.units[0]};
    }
    if (token.kind != kString) return cursor_.Unexpected("a value");
    while (cursor_.Peek().kind == kString) HK_TRY(AppendQuoted(cursor_.Next(), text));
    return text;
  }

  TokenCursor& cursor_;
  const NameReader& read_name_;
};

}  // namespace

Result<Value> ReadExpression(TokenCursor& cursor, const NameReader& read_name, bool in_angles) {
  Reader reader(cursor, read_name);
  return in_angles ? reader.Binary(kAdditive, 0, true) : reader.Conditional(0, true);
}

}  // namespace hexkiln::idl
