// A packet reads all its sources and then writes all its results. Rather than buffer every result,
// this orders the steps so that they can write in place, and copies only what would be lost.
#include "emulator/core/arrange.h"

#include <bitset>

#include "emulator/core/chain.h"

namespace hexkiln::emulator {
namespace {

constexpr int kNumbers = kFirstTemporary + kMaxTemporaries;
using RegisterMask = std::bitset<kNumbers>;

// Registers derives from a struct with members, but has no surprises in its layout.
#pragma GCC diagnostic ignored "-Winvalid-offsetof"
constexpr uint32_t kSpareWords = offsetof(Registers, spare_words);
constexpr uint32_t kZero = offsetof(Registers, zero);

bool IsPredicate(int number) { return number >= kFirstPredicate && number < kFirstVector; }
uint32_t SizeOf(int number) { return IsVector(number) ? kVectorBytes : 4; }

// r, c and p are adjacent, and so are v, q and vtmp.
uint32_t Home(int number) {
  if (number >= kFirstTemporary) return kSpareWords + 4 * (number - kFirstTemporary);
  if (number >= kFirstVector)
    return offsetof(Registers, v) + kVectorBytes * (number - kFirstVector);
  return offsetof(Registers, r) + 4 * number;
}

template <class T>
void Copy(Thread& thread, const Step& step) {
  thread.At<T>(step[0]) = thread.At<T>(step[1]);
  RunNext(thread, step);
}

Step CopyStep(int number, uint32_t to, uint32_t from) {
  return {IsVector(number) ? &Copy<Vector> : &Copy<uint32_t>, {{{to}, {from}}}};
}

void AndInto(Thread& thread, const Step& step) {
  thread.At<uint32_t>(step[0]) &= thread.At<uint32_t>(step[1]);
  RunNext(thread, step);
}

// What an action must wait for, and what it must not outstay.
struct Uses {
  RegisterMask old_values;
  RegisterMask new_values;
  RegisterMask results;
};

class Arranger {
 public:
  Arranger(const isa::Packet& packet, std::vector<Action> actions)
      : actions_(std::move(actions)), loads_first_(!packet.mem_noshuf) {
    FindForwardedVectors();
    for (Action& action : actions_) uses_.push_back(UsesOf(action));
  }

  Result<std::vector<Step>> Arrange() && {
    for (size_t i = 0; i < actions_.size(); ++i) pending_.push_back(i);
    while (!pending_.empty()) {
      auto next = std::ranges::find_if(pending_, [&](int i) { return IsReady(i) && !Clobbers(i); });
      if (next == pending_.end())
        next = std::ranges::find_if(pending_, [&](int i) { return IsReady(i); });
      if (next == pending_.end()) return BadInput("the packet's new values depend on each other");
      Emit(*next);
      pending_.erase(next);
    }
    saves_.insert(saves_.end(), steps_.begin(), steps_.end());
    return std::move(saves_);
  }

 private:
  // After a .cur or .tmp, the rest of the packet reads the new value without saying so.
  void FindForwardedVectors() {
    for (const Action& producer : actions_) {
      const isa::OpInfo& info = isa::Info(producer.step.op);
      if (!info.Is(isa::kCur | isa::kTmp)) continue;
      const Argument& result = producer.arguments.front();
      uint32_t place = info.Is(isa::kLoad) ? offsetof(Registers, tmp_load) : Spare(result);
      for (const int number : result.each()) {
        forwarded_[number] = &producer;
        if (info.Is(isa::kTmp)) tmp_place_[number] = std::exchange(place, place + kVectorBytes);
      }
    }
  }

  bool IsForwarded(const Action& action, const Argument& argument, int number) const {
    return forwarded_[number] != nullptr && forwarded_[number] != &action && !argument.writes;
  }

  bool WritesTmp(const Action& action, const Argument& argument) const {
    return isa::Info(action.step.op).Is(isa::kTmp) && &argument == &action.arguments.front();
  }

  Uses UsesOf(const Action& action) const {
    Uses uses;
    const auto add = [&](const Argument& argument) {
      for (const int number : argument.each()) {
        if (argument.writes && !WritesTmp(action, argument)) uses.results.set(number);
        if (argument.reads && !IsForwarded(action, argument, number)) {
          (argument.is_new ? uses.new_values : uses.old_values).set(number);
        }
      }
    };
    std::ranges::for_each(action.arguments, add);
    if (action.condition) add(*action.condition);
    if (isa::Info(action.step.op).Is(isa::kSetsOverflow | isa::kFloat)) {
      uses.results.set(kFirstControl + isa::control::kUsr);
    }
    return uses;
  }

  bool MustPrecede(int first, int second) const {
    if ((uses_[first].results & uses_[second].new_values).any()) return true;
    const Action& a = actions_[first];
    const Action& b = actions_[second];
    for (const Argument& argument : b.arguments) {
      for (const int number : argument.each()) {
        if (IsForwarded(b, argument, number) && forwarded_[number] == &a) return true;
      }
    }
    const isa::OpInfo& x = isa::Info(a.step.op);
    const isa::OpInfo& y = isa::Info(b.step.op);
    if (y.implicit_writes.v != 0) return true;  // a histogram, which changes every vector
    if (a.is_preparation || b.is_preparation) return false;
    if (x.Is(isa::kBranch) && y.Is(isa::kBranch)) return first < second;

    const auto stores = [](const isa::OpInfo& info) {
      return info.Is(isa::kStore) || info.unit == isa::Unit::kHmx;
    };
    if (stores(x) && stores(y)) return first < second;
    if (x.Is(isa::kLoad) && stores(y)) return first < second || loads_first_;
    return stores(x) && y.Is(isa::kLoad) && first < second && !loads_first_;
  }

  bool IsReady(int index) const {
    return std::ranges::none_of(pending_,
                                [&](int i) { return i != index && MustPrecede(i, index); });
  }

  bool Clobbers(int index) const {
    return std::ranges::any_of(pending_, [&](int i) {
      return i != index && (uses_[index].results & uses_[i].old_values).any();
    });
  }

  // Room for the argument, which lasts for the packet.
  uint32_t Spare(const Argument& argument) {
    const bool is_vector = IsVector(argument.registers[0]);
    uint32_t& next = is_vector ? next_vector_ : next_word_;
    return std::exchange(next, next + (is_vector ? argument.count * kVectorBytes : 8));
  }

  // Where the action finds a register that it reads.
  uint32_t Locate(const Action& action, const Argument& argument, int number) {
    if (IsForwarded(action, argument, number)) {
      return tmp_place_[number] != 0 ? tmp_place_[number] : Home(number);
    }
    if (argument.is_new || !written_[number]) return Home(number);
    if (old_place_[number] == 0) {
      old_place_[number] = Spare(Argument::Source(number));
      saves_.push_back(CopyStep(number, old_place_[number], Home(number)));
    }
    return old_place_[number];
  }

  uint32_t PlaceSource(const Action& action, const Argument& argument) {
    const auto [low, high] = argument.registers;
    const uint32_t low_place = Locate(action, argument, low);
    if (argument.count == 1) return low_place;
    const uint32_t high_place = Locate(action, argument, high);
    if (high_place == low_place + SizeOf(low)) return low_place;
    const uint32_t place = Spare(argument);
    steps_.push_back(CopyStep(low, place, low_place));
    steps_.push_back(CopyStep(high, place + SizeOf(low), high_place));
    return place;
  }

  uint32_t PlaceResult(const Action& action, const Argument& argument, std::vector<Step>& after) {
    const auto [low, high] = argument.registers;
    if (WritesTmp(action, argument)) {
      if (action.condition) {  // if false, the others read the register as it was
        steps_.push_back(CopyStep(low, tmp_place_[low], Locate(action, argument, low)));
      }
      return tmp_place_[low];
    }
    if (IsPredicate(low) && written_[low]) {  // the results of two comparisons are ANDed
      const uint32_t place = Spare(argument);
      after.push_back({&AndInto, {{{Home(low)}, {place}}}});
      return place;
    }
    if (argument.count == 1 || high == low + 1) return Home(low);
    const uint32_t place = Spare(argument);  // a swapped pair
    for (uint32_t half = place; const int number : argument.each()) {
      steps_.push_back(CopyStep(number, half, Home(number)));
      after.push_back(CopyStep(number, Home(number), half));
      half += SizeOf(number);
    }
    return place;
  }

  void Emit(int index) {
    const Action& action = actions_[index];
    Step step = action.step;
    std::vector<Step> after;
    for (Operand* operand = step.operands.data(); const Argument& argument : action.arguments) {
      const uint32_t place = argument.count == 0 ? kZero
                             : argument.writes   ? PlaceResult(action, argument, after)
                                                 : PlaceSource(action, argument);
      *operand++ = {place + argument.byte_offset, argument.constant};
    }
    if (action.condition) {
      step.condition = PlaceSource(action, *action.condition);
      step.if_taken = std::exchange(step.run, action.negated ? &RunIf<false> : &RunIf<true>);
    }
    steps_.push_back(step);
    steps_.insert(steps_.end(), after.begin(), after.end());
    written_ |= uses_[index].results;
  }

  std::vector<Action> actions_;
  bool loads_first_;
  std::vector<Uses> uses_;
  std::vector<int> pending_;
  std::array<const Action*, kNumbers> forwarded_{};
  std::array<uint32_t, kNumbers> tmp_place_{};
  std::array<uint32_t, kNumbers> old_place_{};
  RegisterMask written_;
  uint32_t next_word_ = kSpareWords + 4 * kMaxTemporaries;
  uint32_t next_vector_ = offsetof(Registers, spare_vectors);
  std::vector<Step> saves_;  // of old values, before all else
  std::vector<Step> steps_;
};

}  // namespace

Result<std::vector<Step>> Arrange(const isa::Packet& packet, std::vector<Action> actions) {
  return Arranger(packet, std::move(actions)).Arrange();
}

}  // namespace hexkiln::emulator
