#include "emulator/services/printf.h"

#include <algorithm>
#include <bit>
#include <cstdio>

#include "base/math.h"

namespace hexkiln::emulator {
namespace {

constexpr int kMaxFieldBytes = 4096;  // of a width or a precision

class Formatter {
 public:
  Formatter(Thread& thread, std::string format, Address arguments)
      : thread_(thread), format_(std::move(format)), arguments_(arguments) {}

  std::string Run() {
    std::string text;
    while (position_ < format_.size()) {
      const char next = format_[position_++];
      text += next == '%' ? Conversion() : std::string(1, next);
    }
    return text;
  }

 private:
  uint64_t Argument(uint32_t bytes) {
    const Address address = RoundUp(arguments_, bytes);
    arguments_ = address + bytes;
    return thread_.Load(address, bytes);
  }

  // The longest run of these characters.
  std::string Take(std::string_view characters) {
    const size_t end = std::min(format_.find_first_not_of(characters, position_), format_.size());
    const size_t start = std::exchange(position_, end);
    return format_.substr(start, end - start);
  }

  int Number() {
    if (!Take("*").empty()) {
      return std::clamp(static_cast<int32_t>(Argument(4)), -kMaxFieldBytes, kMaxFieldBytes);
    }
    int number = 0;
    for (const char digit : Take("0123456789")) {
      number = std::min(number * 10 + (digit - '0'), kMaxFieldBytes);
    }
    return number;
  }

  std::string Conversion() {
    flags_ = Take("-+ #0");
    width_ = Number();
    precision_ = Take(".").empty() ? -1 : Number();
    const std::string length = Take("hljztL");
    const char type = position_ < format_.size() ? format_[position_++] : '\0';
    const int bits = length == "ll" || length == "j" ? 64
                     : length == "h"                 ? 16
                     : length == "hh"                ? 8
                                                     : 32;
    const auto high_bits = [&] { return Argument(bits == 64 ? 8 : 4) << (64 - bits); };
    const auto is = [&](std::string_view types) { return types.find(type) != types.npos; };

    if (type == '%') return "%";
    if (is("di")) return Field("lld", static_cast<long long>(high_bits()) >> (64 - bits));
    if (is("uoxX")) {
      return Field(std::string("ll") + type,
                   static_cast<unsigned long long>(high_bits()) >> (64 - bits));
    }
    if (is("aAeEfFgG")) return Field(std::string(1, type), std::bit_cast<double>(Argument(8)));
    if (type == 'p') return Field("llx", static_cast<unsigned long long>(Argument(4)));
    if (type == 'c') return Padded(std::string(1, static_cast<char>(Argument(4))));
    if (type == 's') return Padded(ReadText(thread_, Argument(4), precision_));
    thread_.Fault("bad-argument", fmt::format("the format '{}' has a bad conversion", format_));
  }

  std::string Padded(std::string text) const {
    const size_t width = std::abs(width_);
    const bool left = width_ < 0 || flags_.find('-') != std::string::npos;
    if (text.size() < width) text.insert(left ? text.size() : 0, width - text.size(), ' ');
    return text;
  }

  // The host's printf sees only a format made of parts that were checked here.
  template <class T>
  std::string Field(const std::string& type, T value) const {
    const std::string format = fmt::format("%{}*.*{}", flags_, type);
    std::string text(2 * kMaxFieldBytes, '\0');
    const int bytes =
        std::snprintf(text.data(), text.size(), format.c_str(), width_, precision_, value);
    text.resize(std::max(bytes, 0));
    return text;
  }

  Thread& thread_;
  std::string format_;
  size_t position_ = 0;
  Address arguments_;
  std::string flags_;
  int width_ = 0;
  int precision_ = -1;
};

}  // namespace

std::string Printf(Thread& thread, Address format, Address arguments) {
  return Formatter(thread, ReadText(thread, format), arguments).Run();
}

}  // namespace hexkiln::emulator
