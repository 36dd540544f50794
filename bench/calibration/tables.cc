// docs/cycle-model.md lists the sources.
#include "tables.h"

#include "dsp.h"

namespace hexkiln::calibration {
namespace {

using enum Loop;
using enum Operands;

constexpr double kTolerance = 0.2;
constexpr double kPrediction = 0;
constexpr double kTileProducts = 32 * 32 * 32;

struct Shape {
  uint32_t m, n, k;

  std::string Name() const { return fmt::format("{}x{}x{}", m, n, k); }
  double Products() const { return 1.0 * m * n * k; }
};

std::string_view NameOf(Operands operands) {
  return std::array{"fp16", "int8", "int8, 64 columns"}[static_cast<int>(operands)];
}

uint32_t BiasBanks(std::string_view part) { return part == "SM8750" ? 4 : 1; }

Result<Table> SmallGemms() {
  const std::pair<Shape, double> published_gflops[] = {
      {{32, 32, 32}, 1927.5},     {{32, 32, 64}, 4228.1},    {{32, 32, 128}, 7281.8},
      {{32, 32, 256}, 9362.3},    {{32, 32, 512}, 9362.3},   {{64, 64, 64}, 5405.0},
      {{96, 96, 96}, 6529.4},     {{128, 128, 128}, 7410.4}, {{512, 512, 512}, 9330.1},
      {{512, 512, 1024}, 9512.2}, {{30, 30, 30}, 1636.4},    {{48, 48, 48}, 2513.5},
      {{100, 100, 100}, 3752.3},  {{50, 80, 40}, 2388.1},    {{33, 65, 17}, 848.0}};
  Table table{"fp16 GEMM in VTCM on the SM8550, ns per call [HMX JIT]"};
  for (const auto& [shape, gflops] : published_gflops) {
    const bool large = shape.m >= 512;
    const Job job{
        .loop = kGemm, .m = shape.m, .n = shape.n, .k = shape.k, .repeats = large ? 8u : 1000u};
    table.rows.push_back({shape.Name(), 2 * shape.Products() / gflops,
                          HK_TRY(RunOnDsp("SM8550", job)).ns / job.repeats,
                          large ? 0.03 : kTolerance});
  }
  return table;
}

Result<Table> MatrixRates() {
  const struct {
    std::string_view part;
    Loop loop;
    Operands operands;
    double published;
    uint32_t threads = 1;
  } cases[] = {
      {"SA8650P", kMultiply, kHalves, 15.60},
      {"SA8650P", kMultiplyAndReadOut, kHalves, 15.87},
      {"SA8650P", kMultiply, kBytes, 2.90},
      {"SA8650P", kMultiplyAndReadOut, kBytes, 3.16},
      {"SA8650P", kMultiply, kBytesBy64Columns, 1.96},
      {"SA8650P", kMultiplyAndReadOut, kBytesBy64Columns, 2.13},
      {"SM8750", kMultiply, kHalves, 7.79},
      {"SM8750", kMultiplyAndReadOut, kHalves, 8.00},
      {"SM8750", kMultiply, kBytes, 3.34},
      {"SM8750", kMultiplyAndReadOut, kBytes, 3.42},
      {"SM8750", kMultiply, kBytesBy64Columns, 2.07},
      {"SM8750", kMultiplyAndReadOut, kBytesBy64Columns, 2.17},
      {"SM8750", kMultiplyAndReadOut, kHalves, 8.55, 4},
      {"SM8750", kMultiplyWithOwnHvx, kHalves, 9.8, 4},
  };
  Table table{"HMX alone, K = 2048, cycles per 32x32x32 tile [tilelang]"};
  for (const auto& [part, loop, operands, published, threads] : cases) {
    const Job job{
        .loop = loop, .operands = operands, .k = 2048, .repeats = 200, .threads = threads};
    const double tiles = job.repeats * job.k / 32 << static_cast<int>(operands);
    const std::string_view note = loop == kMultiplyWithOwnHvx ? ", HVX on its own thread"
                                  : threads > 1               ? ", beside HVX threads"
                                  : loop == kMultiply         ? ""
                                                              : ", with read-out";
    table.rows.push_back({fmt::format("{} {}{}", part, NameOf(operands), note), published,
                          HK_TRY(RunOnDsp(part, job)).cycles / tiles, kTolerance});
  }
  return table;
}

Result<Table> MemoryRates() {
  const struct {
    std::string_view part;
    std::string_view name;
    Job job;
    double published;
  } cases[] = {
      // Where a source gives a range, its middle.
      {"SM8550", "DMA in, repeated [Kokoro]", {.loop = kDmaIn, .bytes = 2 << 20}, 31.5},
      {"SM8550", "DMA out [Kokoro]", {.loop = kDmaOut, .bytes = 2 << 20}, 37},
      {"SM8550", "scalar copy in [Kokoro]", {.loop = kScalarCopyIn, .bytes = 256 << 10}, 0.8},
      {"SM8550", "scalar copy out [Kokoro]", {.loop = kScalarCopyOut, .bytes = 256 << 10}, 0.24},
      {"SM8550",
       "HVX loads, no l2fetch [cdsp_peak]",
       {.loop = kPlainVectorRead, .bytes = 1 << 20, .threads = 4},
       12.74},
      {"SM8550",
       "HVX stores [cdsp_peak]",
       {.loop = kVectorCopyOut, .bytes = 1 << 20, .threads = 4},
       38.42},
      {"SM8750",
       "DMA in, 3 threads [tilelang]",
       {.loop = kDmaIn, .bytes = 2 << 20, .threads = 3},
       57},
      {"SM8750", "HVX loads [tilelang]", {.loop = kVectorRead, .bytes = 1 << 20, .threads = 6}, 37},
      {"SM8750",
       "DMA and HVX loads [tilelang]",
       {.loop = kDmaInBesideVectorRead, .bytes = 1 << 20, .threads = 6},
       60.5},
      {"SM8475", "HVX copy in [onnxsim]", {.loop = kVectorCopyIn, .bytes = 2 << 20}, 22},
      {"SM8475", "HVX copy out [onnxsim]", {.loop = kVectorCopyOut, .bytes = 2 << 20}, 7},
  };
  Table table{"Between DDR and VTCM, GB/s"};
  for (const auto& [part, name, job, published] : cases) {
    table.rows.push_back({fmt::format("{} {}", part, name), published,
                          job.bytes * job.threads / HK_TRY(RunOnDsp(part, job)).ns, kTolerance});
  }
  return table;
}

Result<Table> ThreadScaling() {
  Job job{.loop = kVectorCompute, .m = 18, .repeats = 32};
  const double alone = HK_TRY(RunOnDsp("SM8550", job)).cycles;
  Table table{"HVX arithmetic on 18 tiles on the SM8550, speed-up over one thread [Kokoro]"};
  for (const double published : {1.96, 2.63, 3.09}) {
    ++job.threads;
    table.rows.push_back({fmt::format("{} threads", job.threads), published,
                          alone / HK_TRY(RunOnDsp("SM8550", job)).cycles, kTolerance});
  }
  return table;
}

Result<Table> WideGemms() {
  const Shape shapes[] = {{128, 256, 2048}, {256, 256, 2048}, {128, 256, 8192}};
  const std::tuple<std::string_view, Operands, std::array<double, 3>> cases[] = {
      {"SA8650P", kHalves, {16.34, 16.30, 16.08}},
      {"SA8650P", kBytes, {3.77, 3.65, 3.20}},
      {"SM8750", kHalves, {8.35, 8.29, 8.12}},
      {"SM8750", kBytes, {3.76, 3.65, 3.56}}};
  Table table{"Predicted: GEMM in VTCM with a 32-bit result, cycles per tile [tilelang]"};
  for (const auto& [part, operands, published] : cases) {
    for (size_t i = 0; i < published.size(); ++i) {
      const auto& [m, n, k] = shapes[i];
      const Job job{.loop = kGemmTo32Bits,
                    .operands = operands,
                    .m = m,
                    .n = n,
                    .k = k,
                    .bias_banks = BiasBanks(part)};
      table.rows.push_back(
          {fmt::format("{} {} {}", part, NameOf(operands), shapes[i].Name()), published[i],
           HK_TRY(RunOnDsp(part, job)).cycles * kTileProducts / shapes[i].Products(), kPrediction});
    }
  }
  return table;
}

Result<Table> GemmsFromDdr() {
  const std::pair<Shape, double> published_us[] = {{{128, 576, 576}, 53.5},
                                                   {{128, 1536, 576}, 161.6},
                                                   {{128, 576, 1536}, 205.2},
                                                   {{512, 1536, 576}, 376.3}};
  Table table{
      "Predicted: fp16 GEMM from and to DDR on the SM8475, us [onnxsim, which is also the "
      "source of the two fitted HVX copy rates]"};
  for (const auto& [shape, published] : published_us) {
    const Job job{.loop = kGemmFromDdr, .m = shape.m, .n = shape.n, .k = shape.k};
    // The source times repeated calls, so the cache is warm.
    table.rows.push_back(
        {shape.Name(), published, HK_TRY(RunOnDsp("SM8475", job, 2)).ns / 1e3, kPrediction});
  }
  return table;
}

}  // namespace

Result<std::vector<Table>> Calibrate() {
  std::vector<Table> tables;
  for (const auto measure :
       {SmallGemms, MatrixRates, MemoryRates, ThreadScaling, WideGemms, GemmsFromDdr}) {
    tables.push_back(HK_TRY(measure()));
  }
  return tables;
}

}  // namespace hexkiln::calibration
