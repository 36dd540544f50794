// Prints the cycle model beside the published figures. Fails if a fitted row is out of tolerance.
#include <cmath>

#include "tables.h"

namespace hexkiln::calibration {
namespace {

// The number of rows out of tolerance.
int Print(const Table& table) {
  fmt::print("{}\n  {:<46}{:>10}{:>10}{:>9}{:>7}\n", table.title, "", "published", "modelled",
             "error", "limit");
  int misses = 0;
  double total = 0;
  double worst = 0;
  for (const Row& row : table.rows) {
    const double error = std::abs(row.Error());
    const bool missed = row.tolerance != 0 && !(error <= row.tolerance);
    fmt::print("  {:<46}{:>10.2f}{:>10.2f}{:>+8.1f}%{:>7}{}\n", row.name, row.published,
               row.modelled, 100 * row.Error(),
               row.tolerance != 0 ? fmt::format("{:.0f}%", 100 * row.tolerance) : "-",
               missed ? "  MISSED" : "");
    misses += static_cast<int>(missed);
    total += error;
    worst = std::max(worst, error);
  }
  fmt::print("  mean error {:.1f}%, worst {:.1f}%\n\n", 100 * total / table.rows.size(),
             100 * worst);
  return misses;
}

}  // namespace
}  // namespace hexkiln::calibration

int main() try {
  const auto tables = hexkiln::calibration::Calibrate();
  if (!tables) throw std::runtime_error(tables.error().message);
  int misses = 0;
  for (const auto& table : *tables) misses += hexkiln::calibration::Print(table);
  return misses == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "calibration: %s\n", error.what());
  return 1;
}
