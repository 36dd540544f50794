#include "idl/preprocessor.h"

#include <algorithm>

#include "base/text.h"
#include "idl/expression.h"

namespace hexkiln::idl {
namespace {

constexpr size_t kMaxIncludes = 4096;

// What these declare is part of the language here, so including them does nothing.
constexpr std::string_view kBuiltInFiles[] = {"AEEStdDef.idl", "remote.idl"};

std::string Spelling(std::span<const Token> tokens) {
  std::string text;
  for (const Token& token : tokens) {
    if (token.follows_space && !text.empty()) text += ' ';
    text += token.text;
  }
  return text;
}

bool OpensCondition(std::string_view directive) {
  return directive == "if" || directive == "ifdef" || directive == "ifndef";
}

}  // namespace

Result<std::vector<Token>> Preprocessor::Run(const std::filesystem::path& path) {
  std::optional<std::string> text = HK_TRY(read_(path));
  if (!text) return BadInput("{}: no such file", path.string());
  const Token end = HK_TRY(Process({path.string(), *std::move(text)}, 0));
  output_.push_back(end);
  return std::move(output_);
}

// Returns the file's kEnd.
Result<Token> Preprocessor::Process(SourceFile source, int depth) {
  source.text = DecodeText(source.text);
  const SourceFile& file = files_.emplace_back(std::move(source));
  source_bytes_ += file.text.size();
  if (source_bytes_ > kMaxSourceBytes) {
    return ErrorAt({&file}, "the source and its includes exceed {} MiB", kMaxSourceBytes >> 20);
  }
  const std::vector<Token> tokens = HK_TRY(Tokenize(file));
  const auto is_directive = [](const Token& t) { return t.starts_line && t.text == "#"; };
  const auto last = tokens.end() - 1;
  std::vector<Condition> conditions;
  for (auto at = tokens.begin(); at != last;) {
    const bool active = conditions.empty() || conditions.back().active;
    const auto start = at;
    if (!is_directive(*start)) {
      at = std::find_if(start, last, is_directive);
      if (!active) continue;
      const std::vector<Token> expanded = HK_TRY(macros_.Expand({start, at}));
      output_.insert(output_.end(), expanded.begin(), expanded.end());
      continue;
    }
    at = std::find_if(start + 1, last, [](const Token& token) { return token.starts_line; });
    TokenCursor line({start + 1, at}, (at - 1)->where);
    const Token& directive = line.Next();
    const std::string_view name = directive.text;
    if (OpensCondition(name) || name == "elif" || name == "else" || name == "endif") {
      HK_TRY(Branch(directive, line, conditions));
    } else if (active && !name.empty()) {
      HK_TRY(Obey(directive, line, depth));
    }
  }
  if (!conditions.empty()) return ErrorAt(conditions.back().where, "this #if has no #endif");
  return *last;
}

Status Preprocessor::Branch(const Token& directive, TokenCursor line,
                            std::vector<Condition>& conditions) {
  if (OpensCondition(directive.text)) {
    const bool skipped = !conditions.empty() && !conditions.back().active;
    conditions.push_back({.where = directive.where, .active = false, .decided = skipped});
  }
  if (conditions.empty()) return ErrorAt(directive.where, "#{} without #if", directive.text);
  Condition& condition = conditions.back();
  if (directive.text == "endif") {
    conditions.pop_back();
    return {};
  }
  if (condition.seen_else) return ErrorAt(directive.where, "#{} after #else", directive.text);
  condition.seen_else = directive.text == "else";
  condition.active =
      !condition.decided && (condition.seen_else || HK_TRY(Evaluate(directive, line)));
  condition.decided |= condition.active;
  return {};
}

Result<bool> Preprocessor::Evaluate(const Token& directive, TokenCursor line) {
  if (directive.text == "ifdef" || directive.text == "ifndef") {
    return macros_.IsDefined(HK_TRY(line.ExpectName()).text) == (directive.text == "ifdef");
  }
  std::vector<Token> tokens;
  while (!line.AtEnd()) {
    Token& token = tokens.emplace_back(line.Next());
    if (token.text != "defined") continue;
    const bool bracketed = line.Accept("(");
    token.kind = Token::Kind::kNumber;
    token.text = macros_.IsDefined(HK_TRY(line.ExpectName()).text) ? "1" : "0";
    if (bracketed) HK_TRY(line.Expect(")"));
  }
  tokens = HK_TRY(macros_.Expand(tokens));
  TokenCursor cursor(tokens, line.Peek().where);
  const Value value = HK_TRY(ReadExpression(cursor, [](TokenCursor& names) -> Result<Value> {
    names.Next();
    return Integer{0};
  }));
  if (!cursor.AtEnd()) return cursor.Unexpected("the end of the line");
  if (!std::holds_alternative<Integer>(value)) {
    return ErrorAt(directive.where, "#{} needs an integer", directive.text);
  }
  return std::get<Integer>(value) != 0;
}

Status Preprocessor::Obey(const Token& directive, TokenCursor line, int depth) {
  const std::string_view name = directive.text;
  if (name == "include") return Include(line, depth);
  if (name == "define") return macros_.Define(line);
  if (name == "error") return ErrorAt(directive.where, "#error {}", Spelling(line.rest()));
  if (name == "undef") {
    macros_.Undefine(HK_TRY(line.ExpectName()).text);
  } else if (name == "pragma" && line.Accept("once")) {
    once_only_.insert(std::filesystem::path(directive.where.file->path).lexically_normal());
  } else if (name != "pragma" && name != "warning" && name != "line") {
    return ErrorAt(directive.where, "unknown directive #{}", name.substr(0, 40));
  }
  return {};
}

Status Preprocessor::Include(TokenCursor line, int depth) {
  const Location where = line.Peek().where;
  std::string name = line.Peek().kind == Token::Kind::kName
                         ? Spelling(HK_TRY(macros_.Expand(line.rest())))
                         : Spelling(line.rest());
  if (name.size() < 3 || !((name.starts_with('"') && name.ends_with('"')) ||
                           (name.starts_with('<') && name.ends_with('>')))) {
    return ErrorAt(where, "expected \"FILE\" or <FILE> after #include");
  }
  name = name.substr(1, name.size() - 2);
  std::ranges::replace(name, '\\', '/');
  // The name goes into a generated #include.
  if (Printable(name) != name || name.find('"') != std::string::npos) {
    return ErrorAt(where, "a file name may hold neither quotes nor control characters");
  }
  const std::string file_name = std::filesystem::path(name).filename().string();
  for (const std::string_view built_in : kBuiltInFiles) {
    if (EqualsIgnoringCase(file_name, built_in)) return {};
  }
  SourceFile file = HK_TRY(Find(name, where));
  if (once_only_.contains(file.path)) return {};
  if (depth >= kMaxNesting) {
    return ErrorAt(where, "includes nest more than {} deep; does '{}' include itself?", kMaxNesting,
                   name);
  }
  if (files_.size() > kMaxIncludes) return ErrorAt(where, "more than {} includes", kMaxIncludes);
  file.included_as = depth == 0 ? name : where.file->included_as;
  HK_TRY(Process(std::move(file), depth + 1));
  return {};
}

// Looks beside the including file first. A file that is included only once is not read again.
Result<SourceFile> Preprocessor::Find(const std::string& name, const Location& from) {
  std::vector<std::filesystem::path> folders = include_dirs_;
  folders.insert(folders.begin(), std::filesystem::path(from.file->path).parent_path());
  for (const std::filesystem::path& folder : folders) {
    const std::filesystem::path path = (folder / name).lexically_normal();
    if (once_only_.contains(path)) return SourceFile{path.string()};
    Result<std::optional<std::string>> text = read_(path);
    if (!text) return ErrorAt(from, "{}", text.error().message);
    if (*text) return SourceFile{path.string(), **std::move(text)};
  }
  return ErrorAt(from, "cannot find '{}' beside this file or in a folder given with -I", name);
}

}  // namespace hexkiln::idl
