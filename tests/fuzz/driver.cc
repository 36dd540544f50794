// Runs a fuzz target on seeded mutations of its seeds: the same inputs on every run.
//
//   NAME_fuzz RUNS [LAST]      saves each input to the file LAST first, to keep the one that fails
//   NAME_fuzz --seeds FOLDER   writes the seeds, as a corpus for libFuzzer
#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>

#include "support/fuzz.h"

namespace hexkiln::test {
namespace {

constexpr int kMostMutations = 6;
constexpr size_t kLongestSplice = 64;
constexpr uint32_t kEdgeValues[] = {0,          1,          0x7F,       0x80,
                                    0xFF,       0x7FFF,     0xFFFF,     0x10000,
                                    0x7FFFFFFF, 0x80000000, 0xFFFFFFF0, 0xFFFFFFFF};

void Mutate(std::string& input, const std::string& donor, std::mt19937& random) {
  // Half of all changes go to the start, where formats keep their headers.
  const size_t reach = random() % 2 == 0 ? input.size() : std::min<size_t>(input.size(), 256);
  const size_t at = random() % std::max<size_t>(reach, 1);
  const size_t length = 1 + random() % kLongestSplice;
  const std::string splice = donor.substr(random() % (donor.size() + 1), length);
  switch (input.empty() ? 0 : random() % 12) {
    case 0:
      input.insert(at, splice);
      break;
    case 1:
      input.erase(at, length);
      break;
    case 2:
      input.resize(random() % input.size());
      break;
    case 3:
      input.replace(at, splice.size(), splice);
      break;
    case 4:
    case 5:
    case 6: {
      const uint32_t value = kEdgeValues[random() % std::size(kEdgeValues)];
      const size_t word = at & ~size_t{3};
      std::memcpy(&input[word], &value, std::min(sizeof value, input.size() - word));
      break;
    }
    case 7:
    case 8:
      input[at] = static_cast<char>(random());
      break;
    default:
      input[at] = static_cast<char>(input[at] ^ 1 << random() % 8);
  }
}

void Save(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

void Run(const std::vector<std::string>& seeds, size_t runs, const char* last_input_path) {
  std::mt19937 random(1);
  for (size_t run = 0; run < seeds.size() + runs; ++run) {
    std::string input = seeds[run % seeds.size()];
    for (int left = run < seeds.size() ? 0 : 1 + random() % kMostMutations; left > 0; --left) {
      Mutate(input, seeds[random() % seeds.size()], random);
    }
    if (last_input_path != nullptr) Save(last_input_path, input);
    // A block of the exact size, so that ASan sees a read past the end.
    const std::vector<uint8_t> bytes(input.begin(), input.end());
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
}

}  // namespace
}  // namespace hexkiln::test

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): that is a finding
  using namespace hexkiln::test;
  const std::vector<std::string> seeds = FuzzSeeds();
  FuzzRequire(!seeds.empty(), "the target has seeds");
  if (argc == 3 && std::string_view(argv[1]) == "--seeds") {
    std::filesystem::create_directories(argv[2]);
    for (size_t i = 0; i < seeds.size(); ++i) {
      Save(std::filesystem::path(argv[2]) / std::to_string(i), seeds[i]);
    }
    return 0;
  }
  const size_t runs = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 0;
  if (runs == 0) {
    std::fprintf(stderr, "usage: %s RUNS [LAST] | --seeds FOLDER\n", argv[0]);
    return 2;
  }
  Run(seeds, runs, argc > 2 ? argv[2] : nullptr);
  return 0;
}
