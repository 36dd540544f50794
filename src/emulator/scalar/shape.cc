#include "emulator/scalar/shape.h"

#include <unordered_map>

#include "emulator/scalar/row.h"

namespace hexkiln::emulator::scalar {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsLower(char c) { return c >= 'a' && c <= 'z'; }

class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  bool done() const { return text_.empty(); }
  char Peek(size_t ahead = 0) const { return ahead < text_.size() ? text_[ahead] : '\0'; }

  char Take() {
    const char c = Peek();
    text_.remove_prefix(1);
    return c;
  }
  bool Skip(std::string_view prefix) {
    if (!text_.starts_with(prefix)) return false;
    text_.remove_prefix(prefix.size());
    return true;
  }
  int Number() {
    const int sign = Skip("-") ? -1 : 1;
    int value = 0;
    while (IsDigit(Peek())) value = 10 * value + (Take() - '0');
    return sign * value;
  }
  // The ":2" of "#s11:2", or the ":30" of "r31:30".
  std::optional<int> AfterColon() {
    if (Peek() != ':' || !IsDigit(Peek(1))) return std::nullopt;
    Take();
    return Number();
  }

 private:
  std::string_view text_;
};

Token Immediate(Scanner& in) {
  in.Skip("#");
  if (IsDigit(in.Peek()) || in.Peek() == '-') return {'N', 0, in.Number()};
  const char letter = IsLower(in.Take()) ? 'i' : 'I';
  in.Number();
  in.AfterColon();
  return {'N', letter};
}

Token RegisterOperand(Scanner& in) {
  const char file = in.Take();
  Token token{file == 'P' || file == 'C' ? file : 'R', in.Take()};
  if (in.Skip({&token.letter, 1})) token.placeholder = file == 'C' ? 'K' : 'D';
  token.is_new = in.Skip(".new");
  token.is_high = in.Skip(".h");
  if (token.is_high || in.Skip(".l")) token.placeholder = 'H';
  return token;
}

Token NamedRegister(Scanner& in) {
  const char file = in.Take();
  Token token{file == 'p' ? 'P' : 'R', 0, in.Number()};
  token.literal += file == 'p' ? kFirstPredicate : file == 'c' ? kFirstControl : 0;
  if (const std::optional<int> low = in.AfterColon()) token = {'D', 0, *low};
  token.is_new = in.Skip(".new");
  return token;
}

using Table = std::unordered_map<std::string, Semantics>;

// Adds the row's shape with and without each of its optional suffixes.
void AddForms(Table& table, const std::string& shape, Semantics semantics) {
  static constexpr std::pair<std::string_view, Mode::Suffix> kSuffixes[] = {
      {":<<1", Mode::kScale},    {":rnd", Mode::kRound}, {":crnd", Mode::kConvergent},
      {":sat", Mode::kSaturate}, {":chop", Mode::kChop}, {"*", Mode::kConjugate}};
  const size_t open = shape.find('[');
  if (open == shape.npos) {
    table.emplace(shape, semantics);  // an earlier row wins
    return;
  }
  const size_t close = shape.find(']');
  const std::string suffix = shape.substr(open + 1, close - open - 1);
  AddForms(table, shape.substr(0, open) + shape.substr(close + 1), semantics);
  for (const auto& [text, bit] : kSuffixes) {
    if (text == suffix) semantics.suffixes |= bit;
  }
  AddForms(table, shape.substr(0, open) + suffix + shape.substr(close + 1), semantics);
}

Table MakeTable() {
  Table table;
  std::vector<Token> unused;
  for (const auto rows :
       {ArithmeticRows(), BitRows(), MultiplyRows(), FloatRows(), ControlRows()}) {
    for (const Row& row : rows)
      AddForms(table, ShapeOf(row.syntax, unused), {row.run, row.is_timed, 0});
  }
  return table;
}

}  // namespace

std::string ShapeOf(std::string_view syntax, std::vector<Token>& tokens) {
  std::string shape;
  bool in_word = false;
  for (Scanner in(syntax); !in.done();) {
    const char c = in.Peek();
    if (in.Skip("#")) {
      tokens.push_back(Immediate(in));
    } else if (std::string_view("RNPCM").find(c) != std::string_view::npos) {
      tokens.push_back(RegisterOperand(in));
    } else if (!in_word && (c == 'r' || c == 'p' || c == 'c') && IsDigit(in.Peek(1))) {
      tokens.push_back(NamedRegister(in));
    } else {
      if (in.Take() != ' ') shape += c;
      in_word = IsLower(c);
      continue;
    }
    shape += tokens.back().placeholder;
    in_word = false;
  }
  return shape;
}

std::optional<Semantics> FindSemantics(std::string shape) {
  static const Table table = MakeTable();
  auto found = table.find(shape);
  if (found == table.end()) {
    std::ranges::replace(shape, 'N', 'R');
    found = table.find(shape);
  }
  return found != table.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace hexkiln::emulator::scalar
