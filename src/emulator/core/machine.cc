#include "emulator/core/machine.h"

#include <atomic>

#include "emulator/core/code_cache.h"

namespace hexkiln::emulator {

Machine::Machine(const target::Soc& soc, const Timing& timing, const Options& options)
    : soc_(soc),
      timing_(timing),
      options_(options),
      clock_(timing.core.mhz),
      memory_(*this, timing.memory),
      code_(std::make_unique<CodeCache>(*this)),
      random_(options.seed) {}

Machine::~Machine() = default;

size_t Machine::NextPartIndex() {
  static std::atomic<size_t> count = 0;
  return count++;
}

Result<uint32_t> Machine::Call(Thread& thread, uint32_t entry,
                               std::span<const uint32_t> arguments) {
  return Call(thread, [&](Thread& self) { self.Call(entry, arguments); });
}

Result<uint32_t> Machine::Call(Thread& thread, const Thread::Continuation& service) {
  if (stop_) return Failed("{}", stop_->ToText());
  if (!thread.idle()) return Internal("thread '{}' is already in a call", thread.name());
  try {
    thread.Call(kReturnGate, {}, service);
    RunUntilIdle(thread);
    return thread.registers.r[0];
  } catch (const Stop& stop) {
    stop_ = stop;
  } catch (const std::exception& error) {
    const Thread& culprit = running_ != nullptr ? *running_ : thread;
    stop_ = Describe(culprit, culprit.pc, "host-failure", error.what());
  }
  running_ = nullptr;
  return Failed("{}", stop_->ToText());
}

Stop Machine::Describe(const Thread& thread, uint32_t pc, std::string_view rule,
                       std::string details) const {
  // A service is better shown by its call, which is in the packet before the return address.
  if (const uint32_t back = thread.registers.r[isa::kLr];
      pc > kIdleGate && code_->IsService(pc) && !code_->IsService(back)) {
    details += fmt::format("; called from before 0x{:08x} <{}>", back, code_->SymbolAt(back));
  }
  return {.rule = std::string(rule),
          .details = std::move(details),
          .thread = thread.name(),
          .address = pc,
          .symbol = code_->SymbolAt(pc),
          .disassembly = code_->Disassemble(pc)};
}

void Machine::Hazard(const Thread& thread, uint32_t pc, std::string_view rule,
                     std::string details) const {
  if (!options_.stop_on_hazard) return;
  Stop stop = Describe(thread, pc, rule, std::move(details));
  stop.is_hazard = true;
  throw stop;
}

uint32_t Machine::Jitter(uint32_t limit) {
  if (options_.seed == 0) return 0;
  random_ = random_ * 6364136223846793005 + 1442695040888963407;  // Knuth's MMIX generator
  return (random_ >> 32) * limit >> 32;
}

Result<Thread*> Machine::AddThread(std::string name, Stack stack, Thread* creator) {
  int index = 0;
  while (std::ranges::count(threads_, index, &Thread::index) > 0) ++index;
  if (index == kMaxThreads) return Failed("the emulator runs at most {} threads", kMaxThreads);

  Cycle start = horizon_;
  if (index == std::ssize(slots_)) {
    slots_.push_back(std::make_unique<Thread>(*this, index, std::move(name), stack));
  } else {
    // In place, since events may still point to it; and later, since its agents' clocks go on.
    Thread* old = slots_[index].get();
    start = std::max({start, old->now, old->hmx.now, old->dma.now});
    View last_view;  // for whoever has yet to load what it stored
    old->ShareWith(last_view);
    std::destroy_at(old);
    std::construct_at(old, *this, index, std::move(name), stack)->history_.Add(0, last_view);
  }
  Thread& thread = *threads_.emplace_back(slots_[index].get());
  thread.now = start;
  if (creator != nullptr) {
    creator->ShareWith(thread.view_);
    thread.StallUntil(creator->now++ + timing_.core.wake_cycles);
  }
  return &thread;
}

void Machine::RemoveThread(Thread& thread) {
  thread.Exit();
  std::erase(threads_, &thread);
}

bool Machine::TakeHvx(Thread& thread) {
  if (thread.has_hvx_) return true;
  if (std::ranges::count(threads_, true, &Thread::has_hvx_) >= timing_.core.hvx_contexts) {
    const auto sleeper = std::ranges::find_if(threads_, [](const Thread* other) {
      return other->has_hvx_ && !other->locked_hvx_ && (other->blocked() || other->idle());
    });
    if (sleeper == threads_.end()) return false;
    (*sleeper)->has_hvx_ = false;
  }
  thread.has_hvx_ = true;
  return true;
}

bool Machine::LockHvx(Thread& thread) { return thread.locked_hvx_ = TakeHvx(thread); }

void Machine::UnlockHvx(Thread& thread) { thread.has_hvx_ = thread.locked_hvx_ = false; }

uint32_t Machine::AddService(std::string name, Thread::Continuation service) {
  return code_->AddService(std::move(name), std::move(service));
}

void Machine::AddSymbol(uint32_t address, uint32_t bytes, std::string name) {
  code_->AddSymbol(address, bytes, std::move(name));
}

}  // namespace hexkiln::emulator
