#include "idl/wire.h"

#include <algorithm>

#include "base/math.h"

namespace hexkiln::idl {
namespace {

constexpr int kMaxBuffers = 255;
constexpr int kMaxHandles = 15;
constexpr uint32_t kFirstExtendedId = 31;
constexpr uint32_t kLengthBytes = 4;
constexpr uint64_t kMaxBlockBytes = 1 << 20;  // both sides keep a copy on the stack
// A few lines of nested structures can ask for any number of fields.
constexpr size_t kMaxDescribedBytes = 16 << 20;
constexpr size_t kBytesPerField = 64;

bool Sends(Mode mode) { return mode != Mode::kOut; }
bool Receives(Mode mode) { return mode != Mode::kIn; }

// One direction of a call.
struct Block {
  uint64_t Append(uint64_t size, uint32_t boundary) {
    alignment = std::max(alignment, boundary);
    const uint64_t at = RoundUp(bytes, boundary);
    bytes = at + size;
    return at;
  }

  uint64_t bytes = 0;
  uint32_t alignment = 1;
  int buffers = 0;
  int handles = 0;
};

}  // namespace

struct WirePlan::Blocks {
  Block in;
  Block out;
  std::vector<Field> fields;
};

std::string ParameterSlot(size_t index) { return fmt::format("hkrpc_{}", index); }

Result<Layout> WirePlan::PlanMethod(const Interface& interface, size_t index) {
  const Method& method = *interface.methods[index];
  where_ = method.where;
  Blocks blocks;
  if (interface.first_id() + index >= kFirstExtendedId) blocks.in.Append(4, 4);
  for (size_t i = 0; i < method.parameters.size(); ++i) {
    const Variable& parameter = method.parameters[i];
    HK_TRY(Place(*parameter.type, parameter.mode, ParameterSlot(i), blocks));
  }
  const std::string function = fmt::format("{}_{}", interface.name, method.name);
  return Finish(std::move(blocks), "hkrpc_layout_" + function, "struct hkrpc_of_" + function);
}

Status WirePlan::Place(const Type& type, Mode mode, const std::string& path, Blocks& blocks) {
  described_bytes_ += kBytesPerField + path.size() + type.name.size();
  if (described_bytes_ > kMaxDescribedBytes) {
    return ErrorAt(where_, "the methods' descriptions exceed {} MiB", kMaxDescribedBytes >> 20);
  }
  Field field{&type, mode, path};
  if (type.kind == Type::Kind::kDma) {
    ++(Sends(mode) ? blocks.in : blocks.out).handles;
  } else if (type.flat) {
    if (Sends(mode)) field.in_at = blocks.in.Append(type.bytes, type.alignment);
    if (Receives(mode)) field.out_at = blocks.out.Append(type.bytes, type.alignment);
  } else if (type.is_buffer()) {
    field.in_at = blocks.in.Append(kLengthBytes * (mode == Mode::kInOut ? 2 : 1), kLengthBytes);
    if (!type.element->flat) field.element = HK_TRY(PlanElement(*type.element, mode));
    const bool nested = field.element != nullptr;
    blocks.in.buffers += nested || Sends(mode) ? 1 : 0;
    blocks.out.buffers += (nested ? field.element->out_bytes > 0 : Receives(mode)) ? 1 : 0;
  } else {
    // Its members make a structure of their own in each block, aligned and padded as one.
    Blocks inner;
    for (const Variable& member : *type.members) {
      HK_TRY(
          Place(*member.type, mode, path.empty() ? member.name : path + "." + member.name, inner));
    }
    const auto embed = [](Block& outer, const Block& part) {
      outer.buffers += part.buffers;
      return outer.Append(RoundUp(part.bytes, part.alignment), part.alignment);
    };
    const uint64_t in_at = embed(blocks.in, inner.in);
    const uint64_t out_at = embed(blocks.out, inner.out);
    for (Field& member : inner.fields) {
      member.in_at += in_at;
      member.out_at += out_at;
      blocks.fields.push_back(std::move(member));
    }
    return {};
  }
  blocks.fields.push_back(std::move(field));
  return {};
}

Result<const Layout*> WirePlan::PlanElement(const Type& type, Mode mode) {
  const Layout*& known = known_elements_[{type.name, mode}];
  if (known == nullptr) {
    Blocks blocks;
    HK_TRY(Place(type, mode, "", blocks));
    std::string name = fmt::format("hkrpc_{}_{}", Sends(mode) ? "in" : "rout", type.name);
    known = &elements_.emplace_back(HK_TRY(Finish(std::move(blocks), std::move(name), type.name)));
  }
  return known;
}

Result<Layout> WirePlan::Finish(Blocks blocks, std::string name, std::string c_type) const {
  for (Block* block : {&blocks.in, &blocks.out}) {
    block->bytes = RoundUp(block->bytes, block->alignment);
    if (block->bytes > kMaxBlockBytes) {
      return ErrorAt(where_, "this method passes more than {} MiB by value; use a sequence",
                     kMaxBlockBytes >> 20);
    }
    if (block->buffers + (block->bytes > 0 ? 1 : 0) > kMaxBuffers || block->handles > kMaxHandles) {
      return ErrorAt(where_, "a call carries at most {} buffers and {} handles each way",
                     kMaxBuffers, kMaxHandles);
    }
  }
  return Layout{std::move(name), std::move(c_type), blocks.in.bytes, blocks.out.bytes,
                std::move(blocks.fields)};
}

}  // namespace hexkiln::idl
