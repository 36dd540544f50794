// The C preprocessor that stands before the IDL.
#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "idl/lexer.h"
#include "idl/macros.h"

namespace hexkiln::idl {

// In all, counting a file each time it is included.
inline constexpr size_t kMaxSourceBytes = 2 << 20;

// A file's text; nothing if there is no such file.
using FileReader = std::function<Result<std::optional<std::string>>(const std::filesystem::path&)>;

class Preprocessor {
 public:
  Preprocessor(FileReader read, std::vector<std::filesystem::path> include_dirs)
      : read_(std::move(read)), include_dirs_(std::move(include_dirs)) {}

  // The tokens live as long as this object, and the last is kEnd.
  Result<std::vector<Token>> Run(const std::filesystem::path& path);

  const std::deque<SourceFile>& files() const { return files_; }

 private:
  struct Condition {
    Location where;
    bool active;
    bool decided;  // no later branch may be taken
    bool seen_else = false;
  };

  Result<Token> Process(SourceFile source, int depth);
  Status Branch(const Token& directive, TokenCursor line, std::vector<Condition>& conditions);
  Result<bool> Evaluate(const Token& directive, TokenCursor line);
  Status Obey(const Token& directive, TokenCursor line, int depth);
  Status Include(TokenCursor line, int depth);
  Result<SourceFile> Find(const std::string& name, const Location& from);

  FileReader read_;
  std::vector<std::filesystem::path> include_dirs_;
  std::deque<SourceFile> files_;
  std::set<std::filesystem::path> once_only_;
  size_t source_bytes_ = 0;
  Macros macros_;
  std::vector<Token> output_;
};

}  // namespace hexkiln::idl
