#include <cstddef>
#include <thread>

#include "graph/serialize.h"
#include "hexkiln/hexkiln_cxx.h"
#include "support/results.h"

namespace hexkiln::runtime {
namespace {

using graph::DataType;
using graph::Shape;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

const Options kEmulator = {{"device", "emulator"}};
constexpr int32_t kFloat32 = static_cast<int32_t>(DataType::kFloat32);

// y = op(x w), for rows x of two elements.
class Api : public testing::Test {
 protected:
  HexkilnGraph Graph(const char* op) {
    const std::span bytes(reinterpret_cast<const uint8_t*>(weights_.data()), sizeof weights_);
    stored_ = test::Must(graph::Serialize(
        {.values = {{"x", DataType::kFloat32, Shape{graph::kDynamic, 2}},
                    {"w", DataType::kFloat32, Shape{2, 2}, bytes},
                    {"xw", DataType::kFloat32},
                    {"y", DataType::kFloat32}},
         .nodes = {{"product", "", "MatMul", 13, {0, 1}, {2}}, {"last", "", op, 14, {2}, {3}}},
         .inputs = {0},
         .outputs = {3}}));
    return {{stored_.bytes.data(), stored_.bytes.size()}, &constant_, 1};
  }

  std::array<float, 4> weights_ = {1, 2, 3, -4};
  const HexkilnBytes constant_ = {weights_.data(), sizeof weights_};
  graph::SerializedGraph stored_;

  const std::array<float, 2> x_ = {5, 6};
  const std::array<int64_t, 2> shape_ = {1, 2};
  const HexkilnTensor input_ = {kFloat32, shape_.data(), 2, {x_.data(), sizeof x_}};
  std::array<float, 2> y_ = {};
};

TEST_F(Api, RunsAGraphWhoseConstantsAreGone) {
  const Model model(Graph("Relu"), kEmulator);
  weights_ = {};
  const HexkilnRunStats stats = model.Run({&input_, 1}, [&](size_t index, const HexkilnTensor& y) {
    EXPECT_EQ(index, 0);
    EXPECT_EQ(y.type, kFloat32);
    EXPECT_THAT(Shape(y.shape, y.shape + y.rank), ElementsAre(1, 2));
    EXPECT_EQ(y.bytes.size, sizeof y_);
    return y_.data();
  });
  EXPECT_THAT(y_, ElementsAre(23, 0));
  EXPECT_EQ(stats.rpc_calls, 1);
  EXPECT_GT(stats.dsp_us, 0);
  EXPECT_GT(stats.total_us, stats.dsp_us);
  EXPECT_TRUE(stats.modelled);
}

TEST_F(Api, ProfilesARun) {
  const Model model(Graph("Relu"), kEmulator);
  const auto allocate = [&](size_t, const HexkilnTensor&) { return y_.data(); };
  int64_t tiles = 0;
  model.Profile({&input_, 1}, allocate, [&](const HexkilnTask& task) {
    EXPECT_EQ(task.struct_size, sizeof task);
    EXPECT_EQ(task.hmx_tiles > 0, task.unit == HEXKILN_UNIT_HMX);
    tiles += task.hmx_tiles;
  });
  EXPECT_GT(tiles, 0);
  EXPECT_THAT(y_, ElementsAre(23, 0));

  const auto throw_up = [](const HexkilnTask&) { throw std::range_error(""); };
  EXPECT_THROW(model.Profile({&input_, 1}, allocate, throw_up), std::range_error);
}

TEST_F(Api, SaysWhichNodesAreRefused) {
  EXPECT_THAT(Refusals(Graph("Relu"), kEmulator), ElementsAre());
  EXPECT_THAT(Refusals(Graph("Unheard"), kEmulator),
              ElementsAre(testing::Pair(1, testing::Not(testing::IsEmpty()))));
  EXPECT_THROW(Model(Graph("Unheard"), kEmulator), Exception);
}

TEST_F(Api, RefusesWrongInputsAndStillRuns) {
  const Model model(Graph("Relu"), kEmulator);
  const auto allocate = [&](size_t, const HexkilnTensor&) { return y_.data(); };
  const auto expect_error = [&](const std::vector<HexkilnTensor>& inputs, const char* message) {
    EXPECT_THAT([&] { model.Run(inputs, allocate); }, ThrowsMessage<Exception>(HasSubstr(message)));
  };
  expect_error({}, "takes 1 inputs, not 0");
  expect_error({{6, input_.shape, 2, input_.bytes}},
               "input 'x': the model takes float32, not int32");
  expect_error({{kFloat32, input_.shape, 2, {x_.data(), 4}}}, "takes 8 bytes, not 4");
  expect_error({{kFloat32, nullptr, 2, input_.bytes}}, "`inputs[].shape` is null");
  expect_error({{kFloat32, input_.shape, 2, {nullptr, 8}}}, "`inputs[].bytes.data` is null");

  const auto give_none = [](size_t, const HexkilnTensor&) -> void* { return nullptr; };
  EXPECT_THAT([&] { model.Run({&input_, 1}, give_none); },
              ThrowsMessage<Exception>(HasSubstr("no memory was given for output 0")));
  const auto throw_up = [](size_t, const HexkilnTensor&) -> void* { throw std::range_error(""); };
  EXPECT_THROW(model.Run({&input_, 1}, throw_up), std::range_error);

  model.Run({&input_, 1}, allocate);
  EXPECT_THAT(y_, ElementsAre(23, 0));
}

TEST_F(Api, FillsOnlyTheStatisticsThatAnOlderCallerKnows) {
  const HexkilnGraph graph = Graph("Relu");
  const HexkilnOption options[] = {{"device", "emulator"}, {}};
  HexkilnModel* model = nullptr;
  ASSERT_EQ(HexkilnCreateModel(&graph, options, &model), HEXKILN_OK) << HexkilnLastError();
  const auto run = [&](HexkilnRunStats* stats) {
    const auto allocate = [](void* y, size_t, const HexkilnTensor*) { return y; };
    return HexkilnRunModel(model, &input_, 1, allocate, y_.data(), stats);
  };
  HexkilnRunStats stats{.struct_size = offsetof(HexkilnRunStats, rpc_calls), .rpc_calls = -7};
  EXPECT_EQ(run(&stats), HEXKILN_OK);
  EXPECT_GT(stats.total_us, 0);
  EXPECT_EQ(stats.rpc_calls, -7);
  EXPECT_EQ(run(nullptr), HEXKILN_OK);
  stats.struct_size = 0;
  EXPECT_EQ(run(&stats), HEXKILN_BAD_INPUT);
  HexkilnDestroyModel(model);
}

TEST_F(Api, NullArgumentsAreErrorsOfTheCallingThread) {
  HexkilnModel* model = nullptr;
  const HexkilnGraph graph = Graph("Relu");
  const HexkilnOption no_value[] = {{"device", nullptr}, {}};
  EXPECT_EQ(HexkilnListPaths(nullptr, nullptr), HEXKILN_BAD_INPUT);
  EXPECT_EQ(HexkilnCreateModel(&graph, nullptr, nullptr), HEXKILN_BAD_INPUT);
  EXPECT_EQ(HexkilnCreateModel(&graph, no_value, &model), HEXKILN_BAD_INPUT);
  EXPECT_EQ(HexkilnRunModel(nullptr, nullptr, 0, nullptr, nullptr, nullptr), HEXKILN_BAD_INPUT);
  EXPECT_EQ(HexkilnCreateModel(nullptr, nullptr, &model), HEXKILN_BAD_INPUT);
  std::thread([] { HexkilnListDevices(nullptr, nullptr); }).join();
  EXPECT_STREQ(HexkilnLastError(), "`graph` is null");
  HexkilnDestroyModel(nullptr);
}

TEST(Devices, EachListedOneCanBeSelected) {
  const std::vector<Device> devices = Devices();
  ASSERT_FALSE(devices.empty());
  for (const Device& device : devices) {
    EXPECT_EQ(SelectDevice({{"device", device.name}}).soc, device.soc);
  }
  EXPECT_THAT(SelectDevice({{"Device", " Emulator "}, {"vtcm_mb", "8"}}),
              testing::FieldsAre("emulator:SM8550", "SM8550", testing::_, "v73", 8, true));
}

TEST(Devices, OptionsAreChecked) {
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"device", "gpu", "unknown device 'gpu'"},
      {"device", "emulator:SM1", "unknown SoC 'SM1'"},
      {"device", "emulator:SM8250", "SM8250 is not emulated; these are: "},
      {"vtcm_mb", "", "option vtcm_mb: '' is not a whole number"},
      {"vtcm_mb", "2.5", "'2.5' is not a whole number"},
      {"vtcm_mb", "-1", "'-1' is not a whole number"},
      {"vtcm_mb", "4294967298", "is not a whole number"},
      {"vtcm_mb", "9", "9 is more than the 8 MB that SM8550 has"},
      {"vtcm", "2", "unknown option 'vtcm'; the options are device, "},
  };
  for (const auto& [key, value, message] : cases) {
    Options options = kEmulator;
    options[key] = value;
    EXPECT_THAT([&] { SelectDevice(options); }, ThrowsMessage<Exception>(HasSubstr(message)));
  }
}

}  // namespace
}  // namespace hexkiln::runtime
