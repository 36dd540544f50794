// Qualcomm's own test skels, unchanged: code from another compiler, linker and IDL compiler.
// Set HEXKILN_FASTRPC_TEST_DIR to the folder test/ of github.com/qualcomm/fastrpc.
#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <random>

#include "dsp_session.h"

namespace hexkiln::test {
namespace {

struct Build {
  const char* folder;
  const char* soc;
};

class QualcommSkel : public testing::TestWithParam<Build> {
 protected:
  void SetUp() override {
    const char* folder = std::getenv("HEXKILN_FASTRPC_TEST_DIR");
    if (folder == nullptr)
      GTEST_SKIP() << "set HEXKILN_FASTRPC_TEST_DIR to test/ of qualcomm/fastrpc";
    search_path_.emplace("DSP_LIBRARY_PATH", std::filesystem::path(folder) / GetParam().folder);
  }

  Dsp dsp_{GetParam().soc};
  std::optional<ScopedVariable> search_path_;
};

// interface calculator : remote_handle64 {
//   long sum(in sequence<long> vec, rout long long res);
//   long max(in sequence<long> vec, rout long res);
// };
TEST_P(QualcommSkel, CalculatorAnswersCorrectly) {
  const std::string target =
      "libcalculator_skel.so?calculator_skel_handle_invoke&_modver=1.0&_idlver=";
  const remote_handle64 handle = dsp_.MustOpen(target + "1.0.0");
  std::mt19937 random(1);
  for (uint32_t count : {1, 2, 7, 1000}) {
    const Rpcmem shared = Allocate(count * sizeof(int32_t));
    std::vector<int32_t> values(count);
    for (int32_t& value : values) value = static_cast<int32_t>(random() >> 1);
    std::ranges::copy(values, reinterpret_cast<int32_t*>(shared.get()));

    for (void* data : std::initializer_list<void*>{values.data(), shared.get()}) {
      int64_t sum = 0;
      int32_t max = 0;
      remote_arg args[] = {Arg(count), Arg(data, count * sizeof(int32_t)), Arg(sum)};
      EXPECT_SUCCESS(remote_handle64_invoke(handle, REMOTE_SCALARS_MAKE(2, 2, 1), args));
      EXPECT_EQ(sum, std::accumulate(values.begin(), values.end(), int64_t{0}));
      args[2] = Arg(max);
      EXPECT_SUCCESS(remote_handle64_invoke(handle, REMOTE_SCALARS_MAKE(3, 2, 1), args));
      EXPECT_EQ(max, std::ranges::max(values));
    }
  }

  // Its own checks, and its close method.
  EXPECT_EQ(remote_handle64_invoke(handle, REMOTE_SCALARS_MAKE(2, 0, 0), nullptr),
            fastrpc::OnDsp(AEE_EBADPARM));
  remote_handle64 second = 0;
  EXPECT_EQ(dsp_.Open(target + "99.0.0", second), fastrpc::OnDsp(AEE_ESTUBSKELVERMISMATCH));
  EXPECT_SUCCESS(remote_handle64_close(dsp_.MustOpen(target + "1.0.0")));
}

// Three methods with no parameters, which check their own results.
TEST_P(QualcommSkel, MultithreadingPassesSlow) {
  const remote_handle64 handle =
      dsp_.MustOpen("libmultithreading_skel.so?multithreading_skel_handle_invoke&_modver=1.0");
  for (const int method : {2, 3, 4}) {
    EXPECT_SUCCESS(remote_handle64_invoke(handle, REMOTE_SCALARS_MAKE(method, 0, 0), nullptr))
        << " in method " << method;
  }
}

INSTANTIATE_TEST_SUITE_P(Builds, QualcommSkel,
                         testing::Values(Build{"v68", "QCS6490"}, Build{"v68", "SM8550"},
                                         Build{"v75", "SM8650"}),
                         [](const auto& info) {
                           return std::string(info.param.folder) + info.param.soc;
                         });

}  // namespace
}  // namespace hexkiln::test
