#include "emulator/hvx/handlers.h"

#include "emulator/hvx/table.h"

namespace hexkiln::emulator::hvx {
namespace {

Table MakeTable(Simd simd) {
  Table table(simd);
  DefineAlu(table);
  DefineFloats(table);
  DefineGatherAndScatter(table);
  DefineHistograms(table);
  DefineLoadsAndStores(table);
  DefineMultiplies(table);
  DefinePermutes(table);
  DefinePredicates(table);
  DefineShifts(table);
  return table;
}

}  // namespace

Simd BestSimd() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return Simd::kAvx2;
#endif
  return Simd::kBaseline;
}

Handler FindHandler(isa::Op op, Simd simd) {
  static const std::array kTables = {MakeTable(Simd::kBaseline), MakeTable(Simd::kAvx2)};
  return kTables[static_cast<int>(simd)].Find(op);
}

}  // namespace hexkiln::emulator::hvx
