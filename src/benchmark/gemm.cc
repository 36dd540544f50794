#include "benchmark/gemm.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/fp16.h"
#include "base/text.h"
#include "compiler/tiling.h"
#include "driver/model.h"
#include "target/peak_rates.h"

namespace hexkiln::benchmark {
namespace {

using compiler::kTileSide;
using graph::DataType;

// The table in the README of the "HMX JIT" project: Snapdragon 8 Gen 2, the mean of 1000 calls.
constexpr GemmShape kPublishedShapes[] = {
    {32, 32, 32},     {64, 64, 64}, {128, 128, 128}, {96, 96, 96},    {512, 512, 512},
    {512, 512, 1024}, {30, 30, 30}, {48, 48, 48},    {100, 100, 100}, {50, 80, 40},
    {33, 65, 17},     {32, 32, 64}, {32, 32, 128},   {32, 32, 256},   {32, 32, 512}};
constexpr double kPublishedGflops[] = {1927.5, 5405.0, 7410.4, 6529.4, 9330.1,
                                       9512.2, 1636.4, 2513.5, 3752.3, 2388.1,
                                       848.0,  4228.1, 7281.8, 9362.3, 9362.3};
static_assert(std::size(kPublishedShapes) == std::size(kPublishedGflops));

constexpr GemmShape kDdrShapes[] = {
    {1024, 1024, 1024}, {4096, 1024, 1024}, {128, 1536, 576}, {197, 768, 768}, {1, 4096, 4096}};

constexpr int64_t kMaxSide = 1 << 16;
constexpr int64_t kMaxElements = 1 << 27;

// Long enough that the wait for HMX to drain, once per loop, is below 1%.
constexpr int64_t kTimedCycles = 50'000;

// Beyond this many products, evenly spaced rows stand for all.
constexpr int64_t kMaxCheckedProducts = 1 << 28;

using Halves = std::vector<uint16_t>;

Halves RandomHalves(int64_t count, unsigned seed) {
  std::mt19937 random(seed);
  Halves values(count);
  for (uint16_t& value : values)
    value = FloatToHalf(static_cast<float>(random() >> 8) * 0x1p-23f - 1);
  return values;
}

std::span<uint8_t> Bytes(Halves& values) {
  return {reinterpret_cast<uint8_t*>(values.data()), 2 * values.size()};
}

void Compare(const Halves& a, const Halves& b, const Halves& c, GemmResult& result) {
  const auto [m, n, k] = result.shape;
  std::vector<float> right(b.size());
  std::ranges::transform(b, right.begin(), HalfToFloat);
  // Odd, so that the rows fall on all places in a tile.
  const int64_t step = CeilDiv(m * n * k, kMaxCheckedProducts) | 1;
  for (int64_t row = 0; row < m; row += step) {
    std::vector<double> sums(n);
    std::vector<double> magnitudes(n);
    for (int64_t i = 0; i < k; ++i) {
      const double left = HalfToFloat(a[row * k + i]);
      for (int64_t col = 0; col < n; ++col) {
        sums[col] += left * right[i * n + col];
        magnitudes[col] += std::abs(left * right[i * n + col]);
      }
    }
    for (int64_t col = 0; col < n; ++col) {
      const double size = std::abs(sums[col]);
      const double error = std::abs(HalfToFloat(c[row * n + col]) - sums[col]);
      const double bound = 0x1p-10 * size + 0x1p-18 * magnitudes[col] + 0x1p-24;
      result.max_abs = std::max(result.max_abs, error);
      if (size > 0) result.max_rel = std::max(result.max_rel, error / size);
      result.error_to_bound = std::max(result.error_to_bound, error / bound);
    }
  }
}

double KernelMicroseconds(const driver::Trace& trace) {
  double us = 0;
  for (size_t i = 0; i < trace.spans.size(); ++i) {
    const compiler::TaskNote& task = trace.program->tasks[i];
    if (task.kind != protocol::TaskKind::kHmxKernel) continue;
    us += (trace.spans[i].end_us - trace.spans[i].begin_us) / task.repeats;
  }
  return us;
}

void AddYardsticks(const target::Soc& soc, Operands operands, GemmResult& result) {
  const auto [m, n, k] = result.shape;
  const size_t row = std::ranges::find(kPublishedShapes, result.shape) - kPublishedShapes;
  if (operands == Operands::kInVtcm && soc.part == "SM8550" && row < std::size(kPublishedShapes)) {
    result.published_us = 2e-3 * static_cast<double>(m * n * k) / kPublishedGflops[row];
  }
  if (const std::optional<target::PeakRates> peak = target::PeakRatesOf(soc)) {
    const int64_t tiles = CeilDiv(m, kTileSide) * CeilDiv(n, kTileSide) * CeilDiv(k, kTileSide);
    const int64_t bytes = operands == Operands::kInDdr ? 2 * (m * k + k * n + m * n) : 0;
    result.roofline_us = std::max(static_cast<double>(tiles) / peak->hmx_tiles_per_us,
                                  static_cast<double>(bytes) / peak->ddr_bytes_per_us);
  }
}

}  // namespace

Result<GemmShape> GemmShape::Parse(std::string_view text) {
  const std::string lower = ToLower(text);
  std::vector<int64_t> sides;
  for (const std::string_view field : Split(lower, 'x')) {
    sides.push_back(ParseNumber<int64_t>(Trim(field)).value_or(0));
  }
  if (sides.size() != 3 || std::ranges::min(sides) < 1 || std::ranges::max(sides) > kMaxSide) {
    return BadInput("'{}' is not MxNxK with sides from 1 to {}", text, kMaxSide);
  }
  const GemmShape shape = {sides[0], sides[1], sides[2]};
  if (std::max({shape.m * shape.k, shape.k * shape.n, shape.m * shape.n}) > kMaxElements) {
    return BadInput("'{}' has a matrix of more than {} elements", text, kMaxElements);
  }
  return shape;
}

std::span<const GemmShape> UsualShapes(Operands operands) {
  if (operands == Operands::kInDdr) return kDdrShapes;
  return kPublishedShapes;
}

Result<GemmResult> MeasureGemm(const std::string& device, GemmShape shape, Operands operands) {
  const auto [m, n, k] = shape;
  const bool in_vtcm = operands == Operands::kInVtcm;
  // A deeper sum passes from one kernel to the next, so that neither can be called in a loop.
  if (const int limit = compiler::kMaxBlockTiles * kTileSide; in_vtcm && k > limit) {
    return BadInput("from VTCM, K is limited to {}; try --from ddr", limit);
  }
  Halves a = RandomHalves(m * k, 1);
  Halves b = RandomHalves(k * n, 2);
  Halves c(m * n);
  const graph::Graph graph = {.values = {{"a", DataType::kFloat16, {{m, k}}},
                                         {"b", DataType::kFloat16, {{k, n}}, Bytes(b)},
                                         {"c", DataType::kFloat16}},
                              .nodes = {{"gemm", "", "MatMul", 13, {0, 1}, {2}}},
                              .inputs = {0},
                              .outputs = {2}};
  const auto model = HK_TRY(driver::Model::Create(
      graph, {.device = device, .min_hmx_cycles = in_vtcm ? kTimedCycles : 0}));

  driver::Trace trace;
  const graph::TensorView input = {DataType::kFloat16, {m, k}, Bytes(a)};
  const driver::RunStats stats = HK_TRY(
      model->Run({&input, 1}, [&](size_t, const graph::Shape&) { return Bytes(c); }, &trace));

  GemmResult result = {.shape = shape,
                       .us = in_vtcm ? KernelMicroseconds(trace) : stats.dsp_us,
                       .jit_us = trace.compile_us,
                       .modelled = stats.modelled};
  result.gflops = 2e-3 * static_cast<double>(m * n * k) / result.us;
  Compare(a, b, c, result);
  if (const target::Soc* soc = HK_TRY(fastrpc::DeviceChoice::Parse(device)).soc)
    AddYardsticks(*soc, operands, result);
  return result;
}

}  // namespace hexkiln::benchmark
