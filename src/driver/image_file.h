// The second way to executable memory, and the one that is proven on phones: the kernel image is
// written to the DSP's search path and opened as a skel of its own.
#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "fastrpc/handle.h"

namespace hexkiln::driver {

class ImageFile {
 public:
  // Private to this process; empty if it cannot be made. It must be on the search path from the
  // start, as some FastRPC libraries read that only once.
  static const std::filesystem::path& Folder();

  static Result<std::shared_ptr<const ImageFile>> Open(
      const std::shared_ptr<fastrpc::Session>& session, std::span<const uint8_t> image);

  ImageFile(fastrpc::Handle handle, uint32_t code_address)
      : handle_(std::move(handle)), code_address_(code_address) {}

  uint32_t code_address() const { return code_address_; }

 private:
  fastrpc::Handle handle_;
  uint32_t code_address_;
};

}  // namespace hexkiln::driver
