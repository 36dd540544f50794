// Most of the instruction set is a few hundred operations in combination: under a condition, at
// one of ten kinds of address, into an accumulator, followed by a jump. Taking the syntax apart
// here leaves one row of semantics for each.
#include "emulator/scalar/lower.h"

#include "base/text.h"
#include "emulator/scalar/row.h"
#include "emulator/scalar/shape.h"

namespace hexkiln::emulator {
namespace {

using scalar::FindSemantics;
using scalar::Token;
constexpr size_t kNone = std::string::npos;

bool Replace(std::string& text, std::string_view from, std::string_view to) {
  const size_t at = text.find(from);
  if (at != kNone) text.replace(at, from.size(), to);
  return at != kNone;
}

// The syntax with every register that the instruction uses written out, and no hints.
std::string ExplicitSyntax(const isa::Instruction& instruction, uint32_t address) {
  static constexpr std::pair<std::string_view, std::string_view> kImplicit[] = {
      {"allocframe(Rx,#u11:3):raw", "Rx,r30 = allocframe(Rx,#u11,r31:30)"},
      {"allocframe(#u5:3)", "r29,r30 = allocframe(r29,#u5,r31:30)"},
      {"Rdd = dealloc", "Rdd,r29 = dealloc"},
      {"deallocframe", "r31:30,r29 = deallocframe(r30):raw"},
      {"dealloc_return", "r31:30,r29 = dealloc_return(r30):raw"},
      {"callrh", "r31 = call"},
      {"callr", "r31 = call"},
      {"call", "r31 = call"},
      {"jumprh", "jump"},
      {"jumpr", "jump"},
      {"p3 = sp", "c0,c1,p3 = sp"},
      {"loop0", "c0,c1 = loop0"},
      {"loop1", "c2,c3 = loop1"},
      {":deprecated", ""}};
  const isa::OpInfo& info = isa::Info(instruction.op);
  if (instruction.op == isa::Op::A2_addi && instruction.operands[0] == isa::kSp &&
      instruction.operands[1] == isa::kSp) {
    return "r29 = move_stack(r29,#s16)";
  }
  std::string syntax(info.syntax);
  if (info.Is(isa::kBranch) && !Replace(syntax, ":nt", "")) Replace(syntax, ":t", "");
  Replace(syntax, "(gp+", instruction.extended ? "(#0+" : "(c11+");
  Replace(syntax, "(pc,##u6)", fmt::format("(##u6,#{})", static_cast<int32_t>(address)));
  for (const auto& [from, to] : kImplicit) {
    if (Replace(syntax, from, to)) break;
  }
  return syntax;
}

size_t ClosingParenthesis(std::string_view shape, size_t open) {
  for (int depth = 0;; ++open) {
    depth += (shape[open] == '(') - (shape[open] == ')');
    if (depth == 0) return open;
  }
}

Argument AsSource(Argument argument) {
  argument.reads = true;
  argument.writes = false;
  return argument;
}

Argument AsTarget(Argument argument) {
  argument.reads = false;
  argument.writes = true;
  return argument;
}

bool IsCounter(int control) {
  using namespace isa::control;
  const int low = control & ~1;
  return low == kUpcycleLo || low == kPktCountLo || low == kUtimerLo;
}

}  // namespace

struct ScalarLowering::Statement {
  std::string shape;
  std::vector<Argument> arguments;  // one for each placeholder

  size_t ArgumentsBefore(size_t position) const {
    return std::ranges::count_if(shape.substr(0, position),
                                 [](char c) { return scalar::kPlaceholders.find(c) != kNone; });
  }

  // Cuts out shape[begin, end), and leaves `filling` with its arguments in its place.
  Statement Cut(size_t begin, size_t end, std::string_view filling = "",
                std::initializer_list<Argument> filling_arguments = {}) {
    const auto first = arguments.begin() + ArgumentsBefore(begin);
    const auto last = arguments.begin() + ArgumentsBefore(end);
    Statement part{shape.substr(begin, end - begin), {first, last}};
    arguments.insert(arguments.erase(first, last), filling_arguments);
    shape.replace(begin, end - begin, filling);
    return part;
  }

  Statement Part(size_t begin, size_t end) const { return Statement(*this).Cut(begin, end); }

  // The position of the '=' if this assigns to registers.
  size_t Assignment() const {
    const size_t equals = shape.find('=');
    return equals < shape.find('(') ? equals : kNone;
  }
};

bool ScalarLowering::Add(const isa::Instruction& instruction) {
  instruction_ = &instruction;
  const std::string syntax = ExplicitSyntax(instruction, address_);
  return std::ranges::all_of(Split(syntax, ';'),
                             [&](std::string_view part) { return Lower(Parse(part)); });
}

ScalarLowering::Statement ScalarLowering::Parse(std::string_view syntax) const {
  std::vector<Token> tokens;
  Statement statement{scalar::ShapeOf(syntax, tokens)};
  for (const Token& token : tokens) {
    Argument argument = Argument::Constant(token.literal);
    if (token.letter != 0) {
      argument =
          Argument::Of(*instruction_, isa::Info(instruction_->op).Find(token.letter), address_);
      // The Rx of "Rx = add(Rx,#s7)" is a destination and, apart from that, a source.
      if (argument.writes && std::ranges::count(tokens, token.letter, &Token::letter) > 1) {
        argument = statement.arguments.empty() ? AsTarget(argument) : AsSource(argument);
      }
    } else if (token.placeholder != 'N') {
      argument = {{token.literal, token.literal + 1}, token.placeholder == 'D' ? 2 : 1};
      argument.reads = true;
    }
    argument.is_new = token.is_new;
    argument.byte_offset = token.is_high ? 2 : 0;
    statement.arguments.push_back(argument);
  }
  return statement;
}

bool ScalarLowering::Lower(Statement statement) {
  condition_.reset();
  if (statement.shape == "nop") return true;
  if (statement.shape.starts_with("if(") && !LowerCondition(statement)) return false;

  if (statement.shape.find_first_of("CK") != kNone) return LowerControlMove(statement);
  if (isa::Info(instruction_->op).memory.addressing != isa::Addressing::kNone &&
      statement.shape.find("_locked") == kNone && !LowerAddress(statement)) {
    return false;
  }
  if (const size_t equals = statement.Assignment(); equals != kNone) {
    std::vector<Argument>& arguments = statement.arguments;
    const Argument first = arguments.front();
    const auto sources = arguments.begin() + statement.ArgumentsBefore(equals);
    std::transform(arguments.begin(), sources, arguments.begin(), AsTarget);
    if (first.reads && first.writes && statement.shape.front() != 'H') {
      arguments.insert(sources, AsSource(first));
    }
  }
  return Emit(statement.shape, statement.arguments) || LowerCompound(statement);
}

bool ScalarLowering::LowerCondition(Statement& statement) {
  const size_t close = ClosingParenthesis(statement.shape, 2);
  negated_ = statement.shape[3] == '!';
  const Statement test = statement.Part(negated_ ? 4 : 3, close);
  statement.Cut(0, close + 1);
  condition_ =
      test.shape == "P" ? test.arguments[0] : Evaluate("P=" + test.shape, test.arguments, true);
  return condition_.has_value();
}

// Leaves a base and an offset.
bool ScalarLowering::LowerAddress(Statement& statement) {
  const size_t open = statement.shape.find('(');
  const size_t close = ClosingParenthesis(statement.shape, open);
  Statement address = statement.Part(open + 1, close);
  if (address.shape == "R+N" || address.shape == "N+N") return true;

  const isa::MemoryInfo& memory = isa::Info(instruction_->op).memory;
  if (address.shape.find("circ") != kNone) {
    const int modifier = instruction_->operands[memory.modifier];
    address.arguments.push_back(Argument::Source(kFirstControl + isa::control::kCs0 + modifier));
    if (address.shape.find('I') != kNone)
      address.arguments.push_back(Argument::Constant(memory.bytes));
  }
  const std::optional<Argument> base =
      address.shape.size() == 1 ? address.arguments[0]
                                : Evaluate("R=" + address.shape, address.arguments, true);
  if (base) statement.Cut(open + 1, close, "R+N", {*base, Argument::Constant(0)});
  return base.has_value();
}

bool ScalarLowering::LowerControlMove(const Statement& statement) {
  using namespace isa::control;
  const auto constant = Argument::Constant;
  const bool reads_control = statement.shape[0] == 'R' || statement.shape[0] == 'D';
  for (int half = 0; half < statement.arguments[0].count; ++half) {
    const Argument to = Argument::Target(statement.arguments[0].registers[half]);
    const Argument from = Argument::Source(statement.arguments[1].registers[half]);
    const int control = (reads_control ? from : to).registers[0] - kFirstControl;
    if (control == kPredicates && reads_control) {
      const auto p = [](int i) { return Argument::Source(kFirstPredicate + i); };
      Emit("R=predicates(P,P,P,P)", {to, p(3), p(2), p(1), p(0)});
    } else if (control == kPredicates) {
      for (int i = 0; i < 4; ++i) {
        Emit("R=extractu(R,N,N)",
             {Argument::Target(kFirstPredicate + i), from, constant(8), constant(8 * i)});
      }
    } else if (control == kPc || IsCounter(control)) {  // which ignore writes
      if (!reads_control) continue;
      Emit(control == kPc ? "R=R" : "R=counter(N)",
           {to, constant(control == kPc ? address_ : control)});
    } else {
      const uint32_t writable = reads_control     ? ~0u
                                : control == kUsr ? 0x3eff'ff3f
                                : control == kGp  ? ~0x3fu
                                                  : ~0u;
      Emit("R=and(R,R)", {to, from, constant(writable)});
    }
  }
  return true;
}

// The forms that have no row of their own, since they follow from another.
bool ScalarLowering::LowerCompound(const Statement& statement) {
  const size_t equals = statement.Assignment();
  if (equals == kNone) return false;
  const std::string target(1, statement.shape.front());
  const std::string operation = statement.shape.substr(equals + 1);
  std::vector<Argument> arguments = statement.arguments;

  if (statement.shape.starts_with("P=!")) {
    const auto result =
        Evaluate("P=" + operation.substr(1), {arguments.begin() + 1, arguments.end()});
    return result && Emit("P=not(P)", {arguments[0], *result});
  }
  if (equals == 1) {  // accumulating from zero
    arguments.insert(arguments.begin() + 1, Argument::Constant(0));
    return Emit(target + "+=" + operation, arguments);
  }
  static constexpr std::string_view kSigns = "+-&|^";
  static constexpr std::string_view kNames[] = {"add", "sub", "and", "or", "xor"};
  const size_t sign = kSigns.find(statement.shape[1]);
  if (sign == kNone || operation.find(":sat") != kNone) return false;
  const auto result = Evaluate(target + "=" + operation, {arguments.begin() + 2, arguments.end()});
  return result && Emit(fmt::format("{0}={1}({0},{0})", target, kNames[sign]),
                        {arguments[0], arguments[1], *result});
}

bool ScalarLowering::Emit(std::string_view shape, std::vector<Argument> arguments,
                          bool is_preparation) {
  const std::optional<scalar::Semantics> semantics = FindSemantics(std::string(shape));
  if (!semantics) return false;
  if (semantics->suffixes != 0) {
    arguments.resize(scalar::Mode::kOperand);
    arguments.push_back(Argument::Constant(semantics->suffixes));
  }
  actions_.push_back(
      {{.run = semantics->run, .op = instruction_->op, .is_timed = semantics->is_timed},
       std::move(arguments),
       condition_,
       negated_,
       is_preparation});
  return true;
}

std::optional<Argument> ScalarLowering::Evaluate(std::string_view shape,
                                                 std::vector<Argument> arguments,
                                                 bool is_preparation) {
  const int number = kFirstTemporary + std::exchange(temporaries_, temporaries_ + 2);
  Argument temporary{{number, number + 1}, shape.front() == 'D' ? 2 : 1};
  arguments.insert(arguments.begin(), AsTarget(temporary));
  if (!Emit(shape, std::move(arguments), is_preparation)) return std::nullopt;
  temporary.is_new = true;
  return AsSource(temporary);
}

}  // namespace hexkiln::emulator
