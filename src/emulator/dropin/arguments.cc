#include "emulator/dropin/arguments.h"

#include <cstring>

#include "emulator/services/heap.h"
#include "emulator/services/shared_buffers.h"

namespace hexkiln::emulator {
namespace {

constexpr uint32_t kSlotBytes = sizeof(uint64_t);  // a remote_arg on the DSP

}  // namespace

Arguments::~Arguments() {
  for (const uint32_t block : heap_blocks_) machine_.Part<Heap>().Free(block);
  for (const uint32_t mapping : mappings_) machine_.memory().Unmap(mapping);
  // One that the DSP has taken a reference to stays.
  for (const int fd : descriptors_) std::ignore = machine_.Part<SharedBuffers>().Remove(fd);
}

Code Arguments::Stage(Handles handles) {
  if (args_.empty()) return AEE_SUCCESS;
  std::vector<uint64_t> slots;
  for (size_t index = 0; index < args_.size(); ++index) {
    if (index < BufferCount()) {
      HK_RETURN_IF_REFUSED(StageBuffer(index));
      slots.push_back(uint64_t{buffers_.back().bytes} << 32 | buffers_.back().address);
    } else {
      if (handles == Handles::kDescriptors) {
        HK_RETURN_IF_REFUSED(StageDescriptor(args_[index].dma.fd));
      }
      slots.push_back(args_[index].h64);
    }
  }
  const Result<uint32_t> array =
      Copy("the call's argument array", slots.data(), slots.size() * kSlotBytes);
  if (!array) return Refuse(AEE_ENOMEMORY, "{}", array.error().message);
  array_ = *array;
  return AEE_SUCCESS;
}

Code Arguments::StageBuffer(size_t index) {
  const auto [host, bytes] = args_[index].buf;
  Buffer& buffer = buffers_.emplace_back();
  if (bytes == 0) return AEE_SUCCESS;
  std::string name = fmt::format("argument {} of the call ({} bytes)", index, bytes);
  if (host == nullptr || bytes > INT32_MAX) {
    return Refuse(AEE_EBADPARM, "{} is null or too large", name);
  }

  Result<uint32_t> address;
  if (std::shared_ptr<HostBuffer> rpcmem = RpcmemContaining(host)) {
    const uint32_t offset = static_cast<const uint8_t*>(host) - rpcmem->data();
    if (bytes > rpcmem->bytes() - offset) {
      return Refuse(AEE_EBADPARM, "{} reaches past the end of its rpcmem buffer", name);
    }
    address = Share(std::move(name), *rpcmem, offset, bytes);
    shared_[rpcmem->fd()] = rpcmem;
  } else {
    address = Copy(std::move(name), IsOutput(index) ? nullptr : host, bytes);
    buffer.copied = true;
  }
  if (!address) return Refuse(AEE_ENOMEMORY, "{}", address.error().message);
  buffer.address = *address;
  buffer.bytes = bytes;
  return AEE_SUCCESS;
}

Result<uint32_t> Arguments::Copy(std::string name, const void* contents, uint32_t bytes) {
  const uint32_t block = HK_TRY(machine_.Part<Heap>().Allocate(std::move(name), bytes));
  heap_blocks_.push_back(block);
  if (contents != nullptr) std::memcpy(machine_.memory().Peek(block, bytes), contents, bytes);
  copied_bytes_ += bytes;
  return block;
}

Result<uint32_t> Arguments::Share(std::string name, const HostBuffer& buffer, uint32_t offset,
                                  uint32_t bytes) {
  const SharedBuffers::Buffer* mapped = machine_.Part<SharedBuffers>().Find(buffer.fd());
  // What the DSP maps itself may be partial or read-only, and go at any time.
  if (mapped != nullptr && mapped->address != 0 && mapped->route != SharedBuffers::Route::kMmap &&
      offset + bytes <= mapped->bytes) {
    return mapped->address + offset;
  }
  const uint32_t in_page = offset % kPageBytes;
  const uint32_t start =
      HK_TRY(machine_.memory().Map({.name = std::move(name),
                                    .bytes = in_page + bytes,
                                    .host = buffer.data() + (offset - in_page)}));
  mappings_.push_back(start);
  return start + in_page;
}

Code Arguments::StageDescriptor(int fd) {
  SharedBuffers& buffers = machine_.Part<SharedBuffers>();
  if (fd < 0 || buffers.Find(fd) != nullptr) return AEE_SUCCESS;
  const std::shared_ptr<HostBuffer> rpcmem = RpcmemWithFd(fd);
  if (!rpcmem || rpcmem->dma_handle_bytes == 0) {
    return Refuse(AEE_EBADPARM, "descriptor {} is not rpcmem registered as a DMA handle", fd);
  }
  const Status added = buffers.Add(fd, {.memory = {rpcmem, rpcmem->data()},
                                        .bytes = rpcmem->dma_handle_bytes,
                                        .route = SharedBuffers::Route::kMmapGet});
  if (!added) return Refuse(AEE_ENOMEMORY, "{}", added.error().message);
  descriptors_.push_back(fd);
  return AEE_SUCCESS;
}

double Arguments::HostMicros() const {
  // The kernel maintains a whole dma-buf, however little of it is passed.
  uint64_t maintained_bytes = 0;
  for (const auto& [fd, buffer] : shared_) maintained_bytes += buffer->bytes();
  const RpcTiming& rpc = machine_.timing().rpc;
  return (copied_bytes_ / rpc.host_copy_gb_per_s +
          maintained_bytes / rpc.host_maintenance_gb_per_s) /
         1e3;
}

void Arguments::Enter(Thread& thread) const {
  for (const Buffer& buffer : buffers_) {
    if (buffer.copied) continue;
    machine_.memory().Maintain(thread, Maintenance::kCleanAndInvalidate, buffer.address,
                               buffer.bytes);
  }
}

void Arguments::Leave(Thread& thread, bool succeeded) const {
  for (size_t index = REMOTE_SCALARS_INBUFS(scalars_); index < buffers_.size(); ++index) {
    const Buffer& buffer = buffers_[index];
    machine_.memory().Maintain(thread, Maintenance::kCleanAndInvalidate, buffer.address,
                               buffer.bytes);
    if (buffer.copied && succeeded) {
      // A checked read, which finds an output that a DMA or a worker is still writing.
      std::memcpy(args_[index].buf.pv, thread.Read(buffer.address, buffer.bytes).data(),
                  buffer.bytes);
    }
  }
  if (!succeeded) return;
  for (size_t index = args_.size() - REMOTE_SCALARS_OUTHANDLES(scalars_); index < args_.size();
       ++index) {
    args_[index].h64 = thread.Load(array_ + index * kSlotBytes, kSlotBytes);
  }
}

}  // namespace hexkiln::emulator
