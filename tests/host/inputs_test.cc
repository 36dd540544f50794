#include "host/inputs.h"

#include <cstring>

#include "base/file.h"
#include "support/folders.h"
#include "support/results.h"

namespace hexkiln::host {
namespace {

using graph::DataType;
using graph::kDynamic;
using graph::Shape;
using test::Must;
using testing::ElementsAre;

const InputSpec kText[] = {
    {"ids", DataType::kInt64, Shape{kDynamic, kDynamic}, {"batch", "tokens"}},
    {"a=b", DataType::kFloat32, Shape{kDynamic, 2, kDynamic}, {"tokens", "", "other"}},
    {"bias", DataType::kFloat32, Shape{1}, {""}, /*has_default=*/true},
};

template <class T>
std::vector<T> Elements(const Tensor& tensor) {
  std::vector<T> elements(tensor.bytes.size() / sizeof(T));
  std::memcpy(elements.data(), tensor.bytes.data(), tensor.bytes.size());
  return elements;
}

TEST(Inputs, RandomDataIsValidAndFollowsSymbols) {
  const auto inputs = Must(MakeInputs(kText, {.shapes = {" ids = 3 X 50 "}}));
  ASSERT_EQ(inputs.size(), 2);
  EXPECT_THAT(inputs[0].tensor.shape, ElementsAre(3, 50));
  EXPECT_THAT(inputs[1].tensor.shape, ElementsAre(50, 2, 1));
  EXPECT_THAT(std::ranges::minmax(Elements<int64_t>(inputs[0].tensor)), testing::FieldsAre(0, 1));
  const auto [low, high] = std::ranges::minmax(Elements<float>(inputs[1].tensor));
  EXPECT_TRUE(-1 <= low && low < -0.5 && 0.5 < high && high < 1) << low << " to " << high;
  EXPECT_EQ(Must(MakeInputs(kText, {.shapes = {"a=b=50x2x1"}}))[0].tensor.bytes,
            inputs[1].tensor.bytes);
}

TEST(Inputs, AnInitializerIsOverriddenOnlyOnRequest) {
  EXPECT_EQ(Must(MakeInputs(kText, {.shapes = {"bias=1"}})).size(), 3);
}

TEST(Inputs, NamesWhatIsWrongWithAShape) {
  const std::pair<const char*, const char*> cases[] = {
      {"ids", "not of the form NAME=1x128"},
      {"id=1x1", "no input 'id'; it has 'ids', 'a=b'"},
      {"ids=", "'' is not a shape"},
      {"ids=1x-2", "'1x-2' is not a shape"},
      {"ids=1x99999999999999999999", "is not a shape"},
      {"ids=scalar", "input 'ids': the model takes the shape ?x?, not scalar"},
      {"a=b=1x3x1", "takes the shape ?x2x?, not 1x3x1"},
      {"ids=100000x100000", "the limit is 4294967296"},
  };
  for (const auto& [shape, message] : cases) {
    EXPECT_ERROR(MakeInputs(kText, {.shapes = {shape}}), message);
  }
  EXPECT_ERROR(MakeInputs(kText, {.shapes = {"ids=1x1", "ids=1x1"}}), "given twice");
}

TEST(Inputs, ARawFileTakesItsShapeFromTheModelOrTheUser) {
  const test::TempDir folder;
  const std::string path = folder / "x=y.RAW";
  Must(WriteFile(path, std::string(48, '\0')));
  const InputSpec rows[] = {{"x", DataType::kFloat32, Shape{kDynamic, 4}}};
  EXPECT_THAT(Must(MakeInputs(rows, {{"x=" + path}}))[0].tensor.shape, ElementsAre(3, 4));
  EXPECT_ERROR(MakeInputs(rows, {{"x=" + path}, {"x=2x4"}}), "takes 32 bytes, not 48");
  const InputSpec wide[] = {{"x", DataType::kFloat32, Shape{kDynamic, 5}}};
  EXPECT_ERROR(MakeInputs(wide, {{"x=" + path}}), "48 bytes are not float32 ?x5");

  EXPECT_ERROR(MakeInputs(kText, {{"ids=" + path}}), "add --shape");
  EXPECT_ERROR(MakeInputs(kText, {{"ids=" + path}, {"ids=2x3"}}), "input 'a=b' is missing");
  EXPECT_EQ(Must(MakeInputs(kText, {{"ids=" + path}, {"ids=2x3", "a=b=3x2x0"}})).size(), 2);
}

}  // namespace
}  // namespace hexkiln::host
