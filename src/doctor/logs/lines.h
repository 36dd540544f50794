// Turns a log, however it was saved, into plain lines, in constant memory.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace hexkiln::doctor {

// Lines are UTF-8, without colour or control codes, and with one space for each run of white space.
// The result does not depend on where the input is cut into pieces.
class LineSplitter {
 public:
  // A longer line is passed on in pieces that overlap, so no message is cut in all of them.
  static constexpr size_t kMaxLineBytes = 16 << 10;
  static constexpr size_t kOverlapBytes = 2 << 10;

  using Sink = std::function<void(uint64_t number, std::string_view line)>;
  explicit LineSplitter(Sink sink) : sink_(std::move(sink)) {}

  void Feed(std::string_view bytes);
  void Finish();

 private:
  enum class Encoding : uint8_t { kUndecided, kBytes, kUtf16Little, kUtf16Big };
  enum class Escape : uint8_t { kNone, kStarted, kControl, kString };

  void TakeUtf16(char byte);
  void DecodeHeld();
  void GiveUpUtf16();
  void TakeText(std::string_view text);
  void TakeSpecial(char c);
  void EndLine();

  Sink sink_;
  Encoding encoding_ = Encoding::kUndecided;
  std::string held_;  // UTF-16 since its last ASCII character
  Escape escape_ = Escape::kNone;
  bool after_return_ = false;
  std::string line_;
  uint64_t number_ = 1;
};

}  // namespace hexkiln::doctor
