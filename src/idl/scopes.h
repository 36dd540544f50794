// The IDL's nested names, and the flat names that they become in C.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <variant>

#include "base/result.h"
#include "idl/expression.h"
#include "idl/lexer.h"
#include "idl/model.h"

namespace hexkiln::idl {

struct Scope;

struct Symbol {
  // A module, or a structure or interface that is not complete, has no meaning yet.
  std::variant<std::monostate, const Type*, const Interface*, Value> meaning;
  Scope* scope = nullptr;
  bool reopens = false;  // a module, or an interface declared ahead
};

struct Scope {
  Scope* parent = nullptr;
  const Scope* base = nullptr;
  std::string c_prefix;
  int depth = 0;  // of nesting and inheritance together
  std::map<std::string_view, Symbol> symbols;
};

// `name`, or "_cxx_name" for a keyword of C or C++.
std::string Unreserved(std::string_view name);

class Scopes {
 public:
  Scopes();

  Scope& current() { return *current_; }

  // Adds a name to the current scope.
  Result<Symbol*> Declare(const Token& name);

  // Declares a module, interface or structure and makes its scope the current one.
  Result<Symbol*> Enter(const Token& name, bool reopens = false);
  void Leave() { current_ = current_->parent; }

  // Null if the name is not visible.
  const Symbol* Find(std::string_view name) const;

  // Takes a name such as `a` or `::a::b` from the cursor.
  Result<const Symbol*> Resolve(TokenCursor& cursor) const;

  // Reserves the C name of something in the current scope, or refuses a clash.
  enum class Use { kPrefixed, kUnprefixed, kMacro };
  Result<std::string> ClaimCName(const Token& name, Use use = Use::kPrefixed);

  // Members must differ from macros; parameters from types as well, and are renamed until they do.
  Status ClaimMemberName(const std::string& name, const Location& where);
  bool IsCName(const std::string& name) const { return c_names_.contains(name); }

 private:
  std::deque<Scope> scopes_;
  Scope* current_;
  std::set<std::string> c_names_;
  std::set<std::string> macros_;
  std::set<std::string> members_;
};

}  // namespace hexkiln::idl
