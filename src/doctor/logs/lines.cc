#include "doctor/logs/lines.h"

#include <utility>

#include "base/text.h"

namespace hexkiln::doctor {
namespace {

constexpr std::string_view kLittleBom = "\xff\xfe";
constexpr std::string_view kBigBom = "\xfe\xff";
constexpr std::string_view kUtf8Bom = "\xef\xbb\xbf";

// So much without an ASCII character is not UTF-16, but what another program has appended to it.
constexpr size_t kMaxHeldBytes = 256;

// How many bytes at the start of `text` need no attention. Most of a log passes through here.
size_t PlainLength(std::string_view text, bool after_space) {
  size_t length = 0;
  for (; length < text.size(); ++length) {
    const auto c = static_cast<uint8_t>(text[length]);
    // No branch on a lone space: it would be mispredicted at each word.
    if (c < ' ' + after_space || c == 0xa0) break;
    after_space = c == ' ';
  }
  return length;
}

}  // namespace

void LineSplitter::Feed(std::string_view bytes) {
  for (; !bytes.empty() && encoding_ != Encoding::kBytes; bytes.remove_prefix(1)) {
    TakeUtf16(bytes.front());
  }
  TakeText(bytes);
}

void LineSplitter::Finish() {
  GiveUpUtf16();
  EndLine();
}

void LineSplitter::TakeUtf16(char byte) {
  held_ += byte;
  if (held_.size() % 2 != 0) return;
  if (encoding_ == Encoding::kUndecided) {
    const bool is_bom = held_ == kLittleBom || held_ == kBigBom;
    if (!is_bom && (held_[0] == 0) == (held_[1] == 0)) return GiveUpUtf16();
    encoding_ = held_ == kBigBom || held_[0] == 0 ? Encoding::kUtf16Big : Encoding::kUtf16Little;
    if (is_bom) return held_.clear();
  }
  char low = held_[held_.size() - 2];
  char high = byte;
  if (encoding_ == Encoding::kUtf16Big) std::swap(low, high);
  if (high == 0 && static_cast<uint8_t>(low) < 0x80) {
    held_.resize(held_.size() - 2);
    if (!held_.empty()) DecodeHeld();
    TakeText({&low, 1});
  } else if (held_.size() > kMaxHeldBytes) {
    GiveUpUtf16();
  }
}

void LineSplitter::DecodeHeld() {
  held_.insert(0, encoding_ == Encoding::kUtf16Big ? kBigBom : kLittleBom);
  TakeText(DecodeText(std::exchange(held_, {})));
}

// Since NULs are dropped, the ASCII of any later UTF-16 is still read.
void LineSplitter::GiveUpUtf16() {
  encoding_ = Encoding::kBytes;
  TakeText(std::exchange(held_, {}));
}

void LineSplitter::TakeText(std::string_view text) {
  while (!text.empty()) {
    const size_t length = escape_ != Escape::kNone
                              ? 0
                              : PlainLength(text.substr(0, kMaxLineBytes - line_.size()),
                                            line_.empty() || line_.back() == ' ');
    if (length > 0) {
      line_ += text.substr(0, length);
      after_return_ = false;
    } else {
      TakeSpecial(text.front());
    }
    text.remove_prefix(std::max<size_t>(length, 1));
    if (line_.size() == kMaxLineBytes) {
      sink_(number_, line_);
      line_.erase(0, kMaxLineBytes - kOverlapBytes);
    }
  }
}

void LineSplitter::TakeSpecial(char c) {
  if (c == '\0') return;
  const bool after_return = std::exchange(after_return_, c == '\r');
  if (c == '\r' || c == '\n') {
    if (c == '\r' || !after_return) EndLine();
  } else if (c == '\x1b') {
    escape_ = Escape::kStarted;
  } else if (escape_ == Escape::kStarted) {  // the sequences of ECMA-48
    if (c == '[') {
      escape_ = Escape::kControl;
    } else if (c == ']') {
      escape_ = Escape::kString;
    } else if (c < ' ' || c > '/') {
      escape_ = Escape::kNone;
    }
  } else if (escape_ == Escape::kControl) {
    if (c < ' ' || c > '?') escape_ = Escape::kNone;
  } else if (escape_ == Escape::kString) {
    if (c == '\a') escape_ = Escape::kNone;
  } else if (c == '\xa0' && !line_.ends_with('\xc2')) {
    line_ += c;
  } else {
    if (c == '\xa0') line_.pop_back();  // a no-break space, as pasted from a web page
    if (!line_.empty() && line_.back() != ' ') line_ += ' ';
  }
}

void LineSplitter::EndLine() {
  std::string_view line = line_;
  while (line.starts_with(kUtf8Bom)) line.remove_prefix(kUtf8Bom.size());
  if (line.starts_with(' ')) line.remove_prefix(1);
  if (line.ends_with(' ')) line.remove_suffix(1);
  if (!line.empty()) sink_(number_, line);
  line_.clear();
  escape_ = Escape::kNone;
  ++number_;
}

}  // namespace hexkiln::doctor
