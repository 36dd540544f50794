#include "emulator/core/decoded_packet.h"

#include "emulator/core/arrange.h"
#include "emulator/core/chain.h"
#include "emulator/scalar/lower.h"

namespace hexkiln::emulator {
namespace {

std::optional<Action> UnitAction(const isa::Instruction& instruction, uint32_t address) {
  const isa::OpInfo& info = isa::Info(instruction.op);
  const Handler handler = FindUnitHandler(instruction);
  if (handler == nullptr) return std::nullopt;
  Action action{{.run = &RunUnit, .op = instruction.op, .is_timed = true, .unit_handler = handler}};
  for (int i = 0; i < info.operand_count; ++i) {
    const Argument argument = Argument::Of(instruction, i, address);
    if (i == info.predicate && info.operand[i].kind == isa::OperandKind::kPred) {
      action.condition = argument;
      action.negated = info.Is(isa::kNegated);
    } else {
      action.arguments.push_back(argument);
    }
  }
  return action;
}

int Latency(const Action& action, const Argument& result, const Timing& timing) {
  const isa::OpInfo& info = isa::Info(action.step.op);
  if (IsVector(result.registers[0])) return timing.hvx.early_read_cycles;
  if (action.is_preparation || info.unit == isa::Unit::kHvx) return timing.core.alu_cycles;
  if (info.Is(isa::kLoad)) return timing.core.load_cycles;
  if (info.Is(isa::kFloat)) return timing.core.float_cycles;
  return info.syntax.find("mpy") != info.syntax.npos ? timing.core.multiply_cycles
                                                     : timing.core.alu_cycles;
}

// Vector ALU operations, accumulators and stores read so late that they never wait.
bool ReadsVectorsEarly(const isa::OpInfo& info) {
  using enum isa::HvxPipes;
  return info.pipes != kNone && info.pipes != kAny && info.pipes != kAnyPair &&
         !info.Is(isa::kStore);
}

void AddTiming(const Action& action, const Timing& timing, DecodedPacket& packet) {
  const isa::OpInfo& info = isa::Info(action.step.op);
  const auto add = [&](const Argument& argument) {
    for (const int number : argument.each()) {
      if (number >= kRegisterCount) continue;
      const bool waits = !IsVector(number) || (ReadsVectorsEarly(info) && !argument.writes);
      if (argument.reads && !argument.is_new && waits) packet.sources.push_back(number);
      if (argument.writes && !(IsVector(number) && info.Is(isa::kTmp))) {
        packet.results.push_back({number, Latency(action, argument, timing)});
      }
    }
  };
  std::ranges::for_each(action.arguments, add);
  if (action.condition) add(*action.condition);
}

void AddTiming(const isa::Instruction& instruction, const Timing& timing, DecodedPacket& packet) {
  const isa::OpInfo& info = isa::Info(instruction.op);
  packet.stands_alone |= info.Is(isa::kSolo) || info.op == isa::Op::Y2_barrier ||
                         info.unit == isa::Unit::kHmx || info.unit == isa::Unit::kDma;
  if (info.op == isa::Op::V6_extractw) packet.stall_cycles = timing.hvx.to_scalar_cycles;
  if (info.unit == isa::Unit::kHvx && !std::exchange(packet.uses_hvx, true)) {
    packet.sources.push_back(kHvxIssue);
    packet.results.push_back({kHvxIssue, timing.hvx.issue_cycles});
  }
  if (info.Is(isa::kBranch)) {
    Branch& branch = packet.branch.emplace();
    if (info.Is(isa::kConditional)) branch.taken_score = info.Is(isa::kHintTaken) ? 2 : 1;
    const int target = info.Find('s');
    branch.to_register = target != isa::kNoOperand && info.Find('i') == isa::kNoOperand &&
                         !info.Is(isa::kLoad) && instruction.operands[target] != isa::kLr;
  }
}

}  // namespace

Result<DecodedPacket> BindPacket(const isa::Packet& packet, uint32_t address,
                                 const Timing& timing) {
  DecodedPacket decoded{static_cast<uint32_t>(isa::SizeBytes(packet))};
  std::vector<Action> actions;
  ScalarLowering scalar(address, actions);
  for (const isa::Instruction& instruction : packet.instructions()) {
    const isa::OpInfo& info = isa::Info(instruction.op);
    if (info.unit == isa::Unit::kScalar) {
      if (!scalar.Add(instruction)) return Unsupported("the emulator does not have {}", info.name);
    } else if (std::optional<Action> action = UnitAction(instruction, address)) {
      actions.push_back(*std::move(action));
    } else {
      return Unsupported("the emulator does not have {}", info.name);
    }
    AddTiming(instruction, timing, decoded);
  }
  for (const Action& action : actions) AddTiming(action, timing, decoded);
  decoded.steps = HK_TRY(Arrange(packet, std::move(actions)));
  decoded.ends_loop = packet.end_loop0 || packet.end_loop1;
  if (decoded.ends_loop) decoded.steps.push_back({LoopEnd(packet.end_loop0, packet.end_loop1)});
  return decoded;
}

}  // namespace hexkiln::emulator
