#include "kernels/library.h"

#include "base/math.h"
#include "jit/image.h"
#include "protocol/program.h"

namespace hexkiln::kernels {
namespace {

using isa::Op;
using jit::PacketOf;

// int entry(uint64_t handle, uint32_t scalars, remote_arg* arguments), in r1:0, r2 and r3. It
// succeeds at once, unless the call has an output buffer, which first gets the entry's address.
Result<jit::Code> EmitEntry() {
  constexpr int kOutputBufferBit = 8;
  jit::Assembler a;
  const jit::Label entry = a.NewLabel();
  a.Bind(entry);
  a.Emit(PacketOf({{Op::C4_addipc, {4, entry}},
                   {Op::S2_tstbit_i, {0, 2, kOutputBufferBit}},
                   {Op::A2_tfrsi, {0, 0}}}));
  a.Emit(PacketOf({{Op::J2_jumprf, {0, isa::kLr}}}));
  a.Emit(PacketOf({{Op::L2_loadri_io, {3, 3, 0}}}));
  // Bytewise: FastRPC does not promise to align a buffer that it copies.
  for (int byte = 0; byte < 4; ++byte) {
    a.Emit(PacketOf({{Op::S2_storerb_io, {3, byte, 4}}, {Op::S2_lsr_i_r, {4, 4, 8}}}));
  }
  a.Emit(PacketOf({{Op::J2_jumpr, {isa::kLr}}}));
  return a.Finish();
}

}  // namespace

Result<Image> LinkImage(std::span<const Kernel* const> kernels, target::Arch arch) {
  jit::Code text;
  std::vector<jit::ImageSymbol> symbols;
  const auto append = [&](std::string_view name, const jit::Code& code) {
    const uint32_t offset = RoundUp(text.size(), jit::kVectorBytes);
    text.resize(offset);
    text.insert(text.end(), code.begin(), code.end());
    symbols.push_back({name, offset, static_cast<uint32_t>(code.size())});
    return offset;
  };

  append(protocol::kImageEntry, HK_TRY(EmitEntry()));
  Image image;
  for (const Kernel* kernel : kernels) {
    if (!image.entries.contains(kernel)) {
      image.entries[kernel] = append(kernel->name, kernel->compiled.code);
    }
  }
  image.elf = jit::WriteImage(text, symbols, arch);
  return image;
}

}  // namespace hexkiln::kernels
