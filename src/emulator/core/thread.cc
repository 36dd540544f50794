#include "emulator/core/thread.h"

#include <cstring>

#include "base/math.h"
#include "emulator/core/code_cache.h"
#include "emulator/core/machine.h"

namespace hexkiln::emulator {
namespace {

constexpr int kArgumentRegisters = 6;

}  // namespace

Thread::Thread(Machine& machine, int index, std::string name, Stack stack)
    : registers{},
      hmx{this, AgentOf(index, Port::kHmx)},
      dma{this, AgentOf(index, Port::kDma)},
      next_pc(kIdleGate),
      machine_(machine),
      memory_(machine.memory()),
      index_(index),
      name_(std::move(name)),
      stack_(stack) {
  std::memset(registers.v.data(), kPoisonByte, sizeof registers.v);
}

void Thread::Run(CodeCache& code) {
  const CoreTiming& timing = machine_.timing().core;
  CodeBlock* block = &code.At(*this, next_pc);
  do {
    if (block->hvx_packets != 0 && !has_hvx_ && !machine_.TakeHvx(*this)) [[unlikely]] {
      pc = block->first_hvx_address;
      Fault("hvx-context",
            fmt::format("other threads hold all {} HVX contexts", timing.hvx_contexts));
    }
    packets += block->packets;
    next_pc = fall_through = block->next_address;
    const Step& first_step = block->steps.front();
    first_step.run(*this, first_step);

    const bool took_branch = std::exchange(branched, false);
    const Cycle end = now + block->last_cycles;
    if (block->hvx_packets != 0) {
      hvx_packets += block->hvx_packets;
      last_hvx = end - block->cycles_after_hvx;
    }
    if (block->stands_alone && end >= turn_ends_) {  // the thread may have ended, or its code gone
      now = end;
      return;
    }

    auto& [first, second] = block->links;
    CodeBlock::Link* link = &first;
    if (first.address != next_pc) {
      link = &second;
      if (second.address != next_pc) [[unlikely]] {
        if (first.block == nullptr) link = &first;
        *link = block->LinkTo(code.At(*this, next_pc));
      }
    }
    const int lost = block->branch ? block->branch->Cycles(took_branch, timing) : 0;
    now = end + std::max(lost, link->stall_cycles);
    block = link->block;
  } while (now < turn_ends_);
}

void Thread::Fault(std::string_view rule, std::string details) const {
  throw machine_.Describe(*this, pc, rule, std::move(details));
}

void Thread::Hazard(std::string_view rule, std::string details) const {
  machine_.Hazard(*this, pc, rule, std::move(details));
}

void Thread::CheckStack(uint32_t from, uint32_t to) const {
  if (from - stack_.base <= stack_.bytes && to < stack_.base) {
    Fault("stack-overflow", fmt::format("this frame ends {} bytes below the stack of {} bytes",
                                        stack_.base - to, stack_.bytes));
  }
}

// ---- Ordering.

void Thread::Learn(const View& view, int agent, Cycle cycle) {
  view_.Merge(view);
  view_.Raise(agent, cycle);
  view_changed_ = true;
}

void Thread::ShareWith(View& view) const {
  view.Merge(view_);
  view.Raise(AgentOf(index_, Port::kScalar), now);
  view.Raise(AgentOf(index_, Port::kVectorStore), now);
}

bool Thread::HasReleased(uint32_t address, uint32_t bytes) const {
  for (uint32_t offset = 0; offset < bytes; offset += 4) {
    const WordStore store = memory_.LastStore(address + offset);
    if (store.agent == AgentOf(index_, Port::kScalar) && store.cycle > fenced_) return false;
  }
  return true;
}

void Thread::Fence() {
  fenced_ = now;
  view_.Raise(AgentOf(index_, Port::kVectorStore), now);
  view_changed_ = true;
}

void Thread::Hand(Engine& engine) {
  ShareWith(engine.view);
  engine.pc = pc;
  ++effects_;
}

void Thread::Await(const Engine& engine, Cycle until) {
  StallUntil(until);
  Learn(engine.view, engine.agent, until);
}

void Thread::Release(SyncPoint& point) {
  ShareWith(point.view);
  point.released = std::max(point.released, now);
  ++now;  // what follows is not released
}

void Thread::Acquire(const SyncPoint& point) {
  StallUntil(point.released);
  view_.Merge(point.view);
  view_changed_ = true;
}

// ---- Waiting.

void Thread::Pause(uint32_t cycles) {
  now += cycles;
  if (spin_.Repeats(pc, registers, Activity() + machine_.events_fired_, now)) {
    state_ = State::kSpinning;
    EndTurn();
  }
}

void Thread::Block(std::string what) {
  awaited_ = std::move(what);
  state_ = State::kBlocked;
  EndTurn();
}

void Thread::Wake(Cycle cycle) {
  if (state_ != State::kBlocked) return;
  state_ = State::kRunning;
  StallUntil(cycle);
}

void Thread::Wake(Thread& waker) {
  waker.ShareWith(view_);
  view_changed_ = true;
  Wake(waker.now++ + machine_.timing().core.wake_cycles);
}

// ---- Calls.

uint32_t Thread::Argument(int index) {
  if (index < kArgumentRegisters) return registers.r[index];
  return Load(registers.r[isa::kSp] + 4 * (index - kArgumentRegisters), 4);
}

void Thread::Call(uint32_t entry, std::span<const uint32_t> arguments, Continuation then) {
  uint32_t& sp = registers.r[isa::kSp];
  if (state_ == State::kIdle) {
    state_ = State::kRunning;
    StallUntil(machine_.horizon_);
    sp = (stack_.base + stack_.bytes) & ~7u;
    next_pc = kIdleGate;
  }
  frames_.push_back({next_pc, sp, registers.r[isa::kLr], std::move(then)});
  const size_t in_registers = std::min<size_t>(arguments.size(), kArgumentRegisters);
  std::copy_n(arguments.begin(), in_registers, registers.r.begin());
  sp -= RoundUp<uint32_t>(4 * (arguments.size() - in_registers), 8);
  for (size_t i = in_registers; i < arguments.size(); ++i) {
    Store(sp + 4 * (i - in_registers), 4, arguments[i]);
  }
  registers.r[isa::kLr] = kReturnGate;
  next_pc = entry;
}

void Thread::ReturnFromCall() {
  if (frames_.empty()) Fault("not-code", "returning from a call that has already returned");
  const Frame frame = std::move(frames_.back());
  frames_.pop_back();
  next_pc = frame.resume_pc;
  registers.r[isa::kSp] = frame.sp;
  registers.r[isa::kLr] = frame.lr;
  if (frame.then) frame.then(*this);
}

void Thread::Exit() {
  frames_.clear();
  state_ = State::kIdle;
  EndTurn();
}

}  // namespace hexkiln::emulator
