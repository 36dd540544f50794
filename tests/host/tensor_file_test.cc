// tests/cli/test_run.py checks the same formats against NumPy and ONNX themselves.
#include "host/tensor_file.h"

#include "base/file.h"
#include "support/folders.h"
#include "support/results.h"

namespace hexkiln::host {
namespace {

using graph::DataType;
using test::Must;
using testing::ElementsAre;
using testing::FieldsAre;
using Bytes = std::vector<uint8_t>;

Result<Tensor> Npy(const std::string& header, const Bytes& data, uint8_t version = 1) {
  Bytes file = {0x93, 'N', 'U', 'M', 'P', 'Y', version, 0, uint8_t(header.size()), 0};
  if (version > 1) file.insert(file.end(), 2, 0);
  file.insert(file.end(), header.begin(), header.end());
  file.insert(file.end(), data.begin(), data.end());
  return ParseNpy(file);
}

std::string Header(const char* type, const char* shape, const char* fortran = "False") {
  return fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", type, fortran,
                     shape);
}

TEST(Npy, ReadsEachLayout) {
  const Bytes data = {1, 2, 3, 4, 5, 6};
  EXPECT_THAT(Must(Npy(Header("|u1", "(2, 3)"), data)),
              FieldsAre(DataType::kUint8, ElementsAre(2, 3), data));
  EXPECT_THAT(Must(Npy(Header("|u1", "(2, 3)", "True"), data)).bytes,
              ElementsAre(1, 3, 5, 2, 4, 6));
  EXPECT_THAT(Must(Npy(Header(">f2", "(3L,)"), data, 2)),
              FieldsAre(DataType::kFloat16, ElementsAre(3), ElementsAre(2, 1, 4, 3, 6, 5)));
  EXPECT_THAT(Must(Npy(R"({"shape":(),"descr":"|b1","fortran_order":False})", {1}, 3)),
              FieldsAre(DataType::kBool, ElementsAre(), ElementsAre(1)));
  EXPECT_THAT(Must(Npy(Header("<i8", "(0, 4)", "True"), {})).shape, ElementsAre(0, 4));
}

TEST(Npy, NamesWhatIsWrong) {
  EXPECT_ERROR(ParseNpy(Bytes(20, 'x')), "not a .npy file");
  EXPECT_ERROR(Npy(Header("<f4", "(1,)"), {}, 4), "version 4");
  EXPECT_ERROR(ParseNpy(Bytes{0x93, 'N', 'U', 'M', 'P', 'Y', 2, 0, 1, 0, 0, 255}), "cut short");
  EXPECT_ERROR(Npy("{'descr': '<f4'}", {}), "no readable 'shape'");
  EXPECT_ERROR(Npy(Header("|O", "(1,)"), {}), "the type '|O'");
  EXPECT_ERROR(Npy(Header("", "(1,)"), {}), "the type ''");
  EXPECT_ERROR(Npy(Header("<f4", "(a,)"), {}), "'a' is not a size");
  EXPECT_ERROR(Npy(Header("<f4", "(-1,)"), {}), "negative");
  EXPECT_ERROR(Npy(Header("<f4", "(2,)"), {1, 2, 3, 4}), "takes 8 bytes, not 4");
  EXPECT_ERROR(Npy(Header("<f4", "(4294967296, 4294967296)"), {}), "more than 2^48");
}

TEST(TensorProto, ReadsRawPackedAndRepeatedData) {
  EXPECT_THAT(Must(ParseTensorProto(Bytes{0x08, 2, 0x10, 2, 0x42, 1, 'n', 0x4a, 2, 7, 8})),
              FieldsAre(DataType::kUint8, ElementsAre(2), ElementsAre(7, 8)));
  EXPECT_THAT(Must(ParseTensorProto(Bytes{0x0a, 2, 1, 2, 0x10, 5, 0x2a, 3, 1, 0x81, 2})),
              FieldsAre(DataType::kInt16, ElementsAre(1, 2), ElementsAre(1, 0, 1, 1)));
  EXPECT_THAT(Must(ParseTensorProto(Bytes{0x10, 1, 0x25, 0, 0, 0x80, 0x3f})),
              FieldsAre(DataType::kFloat32, ElementsAre(), ElementsAre(0, 0, 0x80, 0x3f)));
}

TEST(TensorProto, NamesWhatIsWrong) {
  EXPECT_ERROR(ParseTensorProto({}), "not an ONNX tensor");
  EXPECT_ERROR(ParseTensorProto(Bytes{0x10, 8}), "supported number type");
  EXPECT_ERROR(ParseTensorProto(Bytes{0x10, 1, 0x4a, 4, 0}), "cut short");
  EXPECT_ERROR(ParseTensorProto(Bytes{0x08, 3, 0x10, 2, 0x4a, 1, 0}), "takes 3 bytes, not 1");
  EXPECT_ERROR(ParseTensorProto(Bytes{0x10, 1, 0x6a, 0}), "another file");
  EXPECT_ERROR(ParseTensorProto(Bytes(11, 0x80)), "longer than 64 bits");
  EXPECT_ERROR(ParseTensorProto(Bytes{0x00}), "field number");
  EXPECT_ERROR(ParseTensorProto(Bytes{0x0b}), "wire type");
}

TEST(WriteNpyFiles, GivesEachTensorASafeFileOfItsOwn) {
  const test::TempDir folder;
  const std::string long_name = "x" + fmt::format("{:é>150}", "");
  std::vector<NamedTensor> tensors;
  for (const char* name : {"a/b", "a:b", "a_b", "../up", "naïve\n", long_name.c_str()}) {
    tensors.push_back({name, {DataType::kUint8, {1}, {uint8_t(tensors.size())}}});
  }
  std::vector<std::string> names;
  for (const std::filesystem::path& path : Must(WriteNpyFiles(folder / "new", tensors))) {
    EXPECT_THAT(Must(ParseNpy(Must(ReadFile(path)))).bytes, ElementsAre(names.size()));
    names.push_back(path.lexically_relative(folder / "new"));
  }
  EXPECT_THAT(names, ElementsAre("a_b_2.npy", "a_b_3.npy", "a_b.npy", ".._up.npy", "naïve_.npy",
                                 long_name.substr(0, 199) + ".npy"));
  EXPECT_ERROR(WriteNpyFiles(folder / "new/a_b.npy", tensors), "cannot create the folder");
}

}  // namespace
}  // namespace hexkiln::host
