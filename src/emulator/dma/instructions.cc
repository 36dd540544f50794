#include "emulator/dma/instructions.h"

#include <array>

#include "emulator/core/machine.h"
#include "emulator/dma/channel.h"

namespace hexkiln::emulator::dma {
namespace {

struct Channels {
  explicit Channels(Machine&) {}
  std::array<Channel, kMaxThreads> of_thread;
};

Channel& ChannelOf(Thread& t) { return t.machine().Part<Channels>().of_thread[t.index()]; }

void Start(Thread& t, const Step& step) { ChannelOf(t).Start(t, t.Word(step[0])); }
void Link(Thread& t, const Step& step) { ChannelOf(t).Link(t, t.Word(step[0]), t.Word(step[1])); }
void Resume(Thread& t, const Step& step) { ChannelOf(t).Resume(t, t.Word(step[0])); }
void Poll(Thread& t, const Step& step) { t.At<uint32_t>(step[0]) = ChannelOf(t).Poll(t); }
void Pause(Thread& t, const Step& step) { t.At<uint32_t>(step[0]) = ChannelOf(t).Pause(t); }

void Wait(Thread& t, const Step& step) {
  t.At<uint32_t>(step[0]) = kIdle;
  ChannelOf(t).Wait(t);
}

}  // namespace

Handler FindHandler(isa::Op op) {
  switch (op) {
    case isa::Op::Y6_dmstart:
      return Start;
    case isa::Op::Y6_dmlink:
      return Link;
    case isa::Op::Y6_dmresume:
      return Resume;
    case isa::Op::Y6_dmpoll:
      return Poll;
    case isa::Op::Y6_dmpause:
      return Pause;
    case isa::Op::Y6_dmwait:
      return Wait;
    default:
      return nullptr;
  }
}

}  // namespace hexkiln::emulator::dma
