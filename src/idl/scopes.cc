#include "idl/scopes.h"

#include <algorithm>

#include "base/text.h"

namespace hexkiln::idl {
namespace {

constexpr size_t kMaxCNames = 32768;
constexpr size_t kMaxCNameBytes = 1024;

constexpr std::string_view kKeywords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t "
    "char32_t class compl concept const const_cast consteval constexpr constinit continue co_await "
    "co_return co_yield decltype default defined delete do double dynamic_cast else enum explicit "
    "export extern false float for friend goto if inline int long mutable namespace new noexcept "
    "not not_eq nullptr operator or or_eq private protected public register reinterpret_cast "
    "requires restrict return short signed sizeof static static_assert static_cast struct switch "
    "template this thread_local throw true try typedef typeid typename typeof union unsigned using "
    "virtual void volatile wchar_t while xor xor_eq NULL linux unix";

// What generated code uses or includes, besides the IDL's own types.
constexpr std::string_view kTakenNames =
    "size_t offsetof malloc free remote_arg remote_buf remote_handle remote_dma_handle _wchar_t "
    "_cstring1_t _wstring1_t _h _uri _scalars _args _result _request _blocks _p AEE_SUCCESS";

bool IsGeneratedName(const std::string& name) { return ToLower(name).starts_with("hkrpc_"); }

const Symbol* FindWithin(const Scope* scope, std::string_view name) {
  for (; scope != nullptr; scope = scope->base) {
    if (const auto found = scope->symbols.find(name); found != scope->symbols.end()) {
      return &found->second;
    }
  }
  return nullptr;
}

}  // namespace

std::string Unreserved(std::string_view name) {
  static const std::vector<std::string_view> keywords = Split(kKeywords, ' ');
  return fmt::format("{}{}", std::ranges::count(keywords, name) > 0 ? "_cxx_" : "", name);
}

Scopes::Scopes() : scopes_(1), current_(&scopes_.front()), members_{"data", "dataLen"} {
  for (const std::string_view name : Split(kTakenNames, ' ')) c_names_.emplace(name);
}

Result<Symbol*> Scopes::Declare(const Token& name) {
  const auto [entry, added] = current_->symbols.try_emplace(name.text);
  if (!added) return ErrorAt(name.where, "'{}' is already declared", name.text);
  return &entry->second;
}

Result<Symbol*> Scopes::Enter(const Token& name, bool reopens) {
  const auto known = current_->symbols.find(name.text);
  const bool again = reopens && known != current_->symbols.end() && known->second.reopens;
  Symbol* symbol = again ? &known->second : HK_TRY(Declare(name));
  if (current_->depth >= kMaxNesting) {
    return ErrorAt(name.where, "declarations nest more than {} deep", kMaxNesting);
  }
  if (!again) {
    symbol->reopens = reopens;
    symbol->scope =
        &scopes_.emplace_back(Scope{.parent = current_,
                                    .c_prefix = fmt::format("{}{}_", current_->c_prefix, name.text),
                                    .depth = current_->depth + 1});
  }
  current_ = symbol->scope;
  return symbol;
}

const Symbol* Scopes::Find(std::string_view name) const {
  for (const Scope* scope = current_; scope != nullptr; scope = scope->parent) {
    if (const Symbol* symbol = FindWithin(scope, name)) return symbol;
  }
  return nullptr;
}

Result<const Symbol*> Scopes::Resolve(TokenCursor& cursor) const {
  const bool global = cursor.Accept("::");
  Token name = HK_TRY(cursor.ExpectName());
  const Symbol* symbol = global ? FindWithin(&scopes_.front(), name.text) : Find(name.text);
  while (symbol != nullptr && cursor.Accept("::")) {
    name = HK_TRY(cursor.ExpectName());
    symbol = FindWithin(symbol->scope, name.text);
  }
  if (symbol == nullptr) return ErrorAt(name.where, "'{}' is not declared", name.text);
  return symbol;
}

Result<std::string> Scopes::ClaimCName(const Token& name, Use use) {
  const std::string_view prefix = use == Use::kUnprefixed ? std::string_view() : current_->c_prefix;
  std::string c_name = Unreserved(fmt::format("{}{}", prefix, name.text));
  if (c_names_.size() >= kMaxCNames) {
    return ErrorAt(name.where, "more than {} declarations", kMaxCNames);
  }
  if (c_name.size() > kMaxCNameBytes) {
    return ErrorAt(name.where, "a name in C may have at most {} characters", kMaxCNameBytes);
  }
  if (IsGeneratedName(c_name) || !c_names_.insert(c_name).second ||
      (use == Use::kMacro && members_.contains(c_name))) {
    return ErrorAt(name.where, "'{}' would be {} in C, and that name is taken", name.text, c_name);
  }
  if (use == Use::kMacro) macros_.insert(c_name);
  return c_name;
}

Status Scopes::ClaimMemberName(const std::string& name, const Location& where) {
  if (macros_.contains(name)) {
    return ErrorAt(where, "'{}' is the name of a constant, which is a macro in C", name);
  }
  if (IsGeneratedName(name)) return ErrorAt(where, "'{}' is kept for generated code", name);
  members_.insert(name);
  return {};
}

}  // namespace hexkiln::idl
