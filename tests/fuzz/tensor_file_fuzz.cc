// Any .npy or .pb file is refused, or gives a tensor that survives being written as .npy.
#include "host/tensor_file.h"
#include "support/fuzz.h"
#include "support/results.h"

using namespace hexkiln;
using namespace std::string_literals;

std::vector<std::string> hexkiln::test::FuzzSeeds() {
  return {"\x93NUMPY\1\0\x3a\0{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2), }abcdefgh"s,
          "\x08\x02\x10\x01\x22\x08--------", "\x0a\x02\x01\x02\x10\x07\x38\x01\x38\x81\x01",
          "\x08\x02\x10\x02\x4a\x02--"};
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const auto parse : {host::ParseNpy, host::ParseTensorProto}) {
    const Result<host::Tensor> tensor = parse({data, size});
    if (!tensor) continue;
    const host::Tensor again = test::Must(host::ParseNpy(host::EncodeNpy(*tensor)));
    test::FuzzRequire(
        again.type == tensor->type && again.shape == tensor->shape && again.bytes == tensor->bytes,
        "writing loses nothing");
  }
  return 0;
}
