// The published values check the plain reference, and the reference checks the handlers.
#include <cstring>
#include <fstream>
#include <sstream>

#include "direct.h"
#include "emulator/rig.h"
#include "qfloat_reference.h"
#include "support/folders.h"

namespace hexkiln::emulator::hvx {
namespace {

using enum isa::Op;
using reference::Decode;
using reference::kHf;
using reference::kQf16;
using reference::kQf32;
using reference::kSf;
using reference::Type;
using Values = std::vector<uint32_t>;

struct Arithmetic {
  std::string_view name;  // as in the published tables: the operation, its result and operands
  isa::Op op;
  uint32_t (*rule)(Type, reference::Number, reference::Number);
  Type result, a, b;
};

constexpr Arithmetic kArithmetic[] = {
    {"add qf16 hf hf", V6_vadd_hf, reference::Add, kQf16, kHf, kHf},
    {"add qf16 qf16 hf", V6_vadd_qf16_mix, reference::Add, kQf16, kQf16, kHf},
    {"add qf16 qf16 qf16", V6_vadd_qf16, reference::Add, kQf16, kQf16, kQf16},
    {"add qf32 sf sf", V6_vadd_sf, reference::Add, kQf32, kSf, kSf},
    {"add qf32 qf32 sf", V6_vadd_qf32_mix, reference::Add, kQf32, kQf32, kSf},
    {"add qf32 qf32 qf32", V6_vadd_qf32, reference::Add, kQf32, kQf32, kQf32},
    {"sub qf16 hf hf", V6_vsub_hf, reference::Subtract, kQf16, kHf, kHf},
    {"sub qf16 qf16 hf", V6_vsub_qf16_mix, reference::Subtract, kQf16, kQf16, kHf},
    {"sub qf16 qf16 qf16", V6_vsub_qf16, reference::Subtract, kQf16, kQf16, kQf16},
    {"sub qf32 sf sf", V6_vsub_sf, reference::Subtract, kQf32, kSf, kSf},
    {"sub qf32 qf32 sf", V6_vsub_qf32_mix, reference::Subtract, kQf32, kQf32, kSf},
    {"sub qf32 qf32 qf32", V6_vsub_qf32, reference::Subtract, kQf32, kQf32, kQf32},
    {"mpy qf16 hf hf", V6_vmpy_qf16_hf, reference::Multiply, kQf16, kHf, kHf},
    {"mpy qf16 qf16 hf", V6_vmpy_qf16_mix_hf, reference::Multiply, kQf16, kQf16, kHf},
    {"mpy qf16 qf16 qf16", V6_vmpy_qf16, reference::Multiply, kQf16, kQf16, kQf16},
    {"mpy qf32 sf sf", V6_vmpy_qf32_sf, reference::Multiply, kQf32, kSf, kSf},
    {"mpy qf32 qf32 qf32", V6_vmpy_qf32, reference::Multiply, kQf32, kQf32, kQf32},
    {"mpy qf32 hf hf", V6_vmpy_qf32_hf, reference::Multiply, kQf32, kHf, kHf},
    {"mpy qf32 qf16 hf", V6_vmpy_qf32_mix_hf, reference::Multiply, kQf32, kQf16, kHf},
    {"mpy qf32 qf16 qf16", V6_vmpy_qf32_qf16, reference::Multiply, kQf32, kQf16, kQf16},
};

struct Conversion {
  std::string_view name;
  isa::Op op;
  Type result, from;
};

constexpr Conversion kConversions[] = {
    {"cvt hf qf16 -", V6_vconv_hf_qf16, kHf, kQf16},
    {"cvt sf qf32 -", V6_vconv_sf_qf32, kSf, kQf32},
    {"cvt hf qf32 -", V6_vconv_hf_qf32, kHf, kQf32},
};

uint32_t Expected(const Arithmetic& form, uint32_t a, uint32_t b) {
  return form.rule(form.result, Decode(form.a, a), Decode(form.b, b));
}

uint32_t Expected(const Conversion& form, uint32_t a) {
  return reference::ToIeee(form.result, Decode(form.from, a).value());
}

// Any mantissa and exponent. Each is often at or near an end of its range, or made of runs of equal
// bits, which is what finds the rounding boundaries.
Values Operands(Type type, int count, std::mt19937& random) {
  const auto field = [&](int bits) -> uint32_t {
    const uint32_t all = (1u << bits) - 1;
    const uint32_t noise = random();
    const uint32_t forms[] = {noise,
                              noise,
                              noise % 5 - 2,
                              all / 2 + noise % 9 - 4,
                              (all << noise % bits) + (noise >> 8) % 3 - 1,
                              noise << (noise >> 27) % bits};
    return forms[random() % std::size(forms)] & all;
  };
  Values values(count);
  for (uint32_t& value : values) {
    const uint32_t exponent = field(type.exponent_bits);
    value = type.ieee ? random() % 2 * type.sign_bit() | exponent << type.fraction_bits |
                            field(type.fraction_bits)
                      : field(type.fraction_bits + 1) << type.exponent_bits | exponent;
  }
  return values;
}

// Every 16-bit pattern, or as many 32-bit ones.
Values ManyOperands(Type type) {
  std::mt19937 random(1);
  if (type.bits() == 32) return Operands(type, 1 << 16, random);
  Values values(1 << 16);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

class Qfloat : public testing::Test {
 protected:
  // Expects `op` to give `expected` from the operands `a` and `b`, with every kind of handler.
  void Check(isa::Op op, int result_bits, int operand_bits, const Values& a, const Values& b,
             const Values& expected) {
    const size_t lanes = 8 * kVectorBytes / std::min(result_bits, operand_bits);
    // Lanes that need a pair of registers alternate between them.
    const auto place = [&](int operand, int bits, size_t lane) {
      const size_t registers = lanes * bits / 8 / kVectorBytes;
      return &rig_.thread.registers.v[2 * operand + lane % registers]
                  .bytes[lane / registers * bits / 8];
    };
    for (const Simd simd : HostSimds()) {
      for (size_t first = 0; first < a.size(); first += lanes) {
        const size_t count = std::min(lanes, a.size() - first);
        for (size_t i = 0; i < count; ++i) {
          std::memcpy(place(1, operand_bits, i), &a[first + i], operand_bits / 8);
          std::memcpy(place(2, operand_bits, i), &b[first + i], operand_bits / 8);
        }
        RunDirectly(rig_.thread, op, simd);
        for (size_t i = first; i < first + count; ++i) {
          uint32_t result = 0;
          std::memcpy(&result, place(0, result_bits, i - first), result_bits / 8);
          if (result == expected[i]) continue;
          FAIL() << fmt::format("{} of {:#x} and {:#x} is {:#x}, not {:#x}", isa::Info(op).name,
                                a[i], b[i], result, expected[i]);
        }
      }
    }
  }

  template <class Rule>
  void CheckUnary(isa::Op op, int result_bits, Type from, Rule rule) {
    const Values a = ManyOperands(from);
    Values expected(a.size());
    std::ranges::transform(a, expected.begin(), rule);
    Check(op, result_bits, from.bits(), a, a, expected);
  }

  void CheckArithmetic(int count) {
    std::mt19937 random(count);
    for (const Arithmetic& form : kArithmetic) {
      const Values a = Operands(form.a, count, random);
      const Values b = Operands(form.b, count, random);
      Values expected(count);
      for (int i = 0; i < count; ++i) expected[i] = Expected(form, a[i], b[i]);
      Check(form.op, form.result.bits(), form.a.bits(), a, b, expected);
    }
  }

  test::Rig rig_;
};

// Rows by their first four columns, each as its remaining columns.
std::map<std::string, std::vector<Values>> ReadTables(const std::filesystem::path& path) {
  std::map<std::string, std::vector<Values>> tables;
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  while (std::getline(file, line)) {
    std::istringstream columns(line);
    std::array<std::string, 4> key;
    for (std::string& column : key) columns >> column;
    Values& row = tables[fmt::format("{}", fmt::join(key, " "))].emplace_back();
    for (std::string hex; columns >> hex;) row.push_back(std::strtoul(hex.c_str(), nullptr, 16));
  }
  return tables;
}

Values Column(const std::vector<Values>& rows, int index) {
  Values column;
  for (const Values& row : rows) column.push_back(row.at(index));
  return column;
}

TEST_F(Qfloat, GivesThePublishedRowsAndHashes) {
  auto tables = ReadTables(SHARED_FILE_OR_SKIP("vectors/qfloat-v73.tsv"));
  auto hashes = ReadTables(SHARED_FILE_OR_SKIP("vectors/qfloat-v73-hashes.tsv"));
  ASSERT_FALSE(tables.empty() || hashes.empty());

  for (const Arithmetic& form : kArithmetic) {
    const auto table = tables.extract(std::string(form.name));
    if (!table) continue;
    const std::vector<Values>& rows = table.mapped();
    uint32_t hash = 2166136261;  // FNV-1a, a result at a time
    for (const Values& row : rows) {
      const uint32_t result = Expected(form, row[0], row[1]);
      ASSERT_EQ(result, row[2]) << fmt::format("{} of {::#x}", form.name, row);
      hash = (hash ^ result) * 16777619;
    }
    EXPECT_EQ(hash, hashes.at(table.key())[0][0]) << form.name;
    Check(form.op, form.result.bits(), form.a.bits(), Column(rows, 0), Column(rows, 1),
          Column(rows, 2));
  }
  for (const Conversion& form : kConversions) {
    const std::vector<Values> rows = tables.at(std::string(form.name));
    tables.erase(std::string(form.name));
    for (const Values& row : rows) EXPECT_EQ(Expected(form, row[0]), row[2]) << form.name;
    Check(form.op, form.result.bits(), form.from.bits(), Column(rows, 0), Column(rows, 1),
          Column(rows, 2));
  }
  EXPECT_THAT(tables, testing::IsEmpty()) << "these tables were not checked";
}

TEST_F(Qfloat, ArithmeticFollowsTheRules) { CheckArithmetic(1 << 9); }

TEST_F(Qfloat, SlowArithmeticFollowsTheRulesOnManyOperands) { CheckArithmetic(1 << 16); }

TEST_F(Qfloat, SlowConversionsFollowTheRules) {
  for (const Conversion& form : kConversions) {
    CheckUnary(form.op, form.result.bits(), form.from,
               [&](uint32_t a) { return Expected(form, a); });
  }
  CheckUnary(V6_vconv_h_hf, 16, kHf,
             [](uint32_t a) { return reference::ToInteger(kHf, Decode(kHf, a).value()); });
  CheckUnary(V6_vconv_w_sf, 32, kSf,
             [](uint32_t a) { return reference::ToInteger(kSf, Decode(kSf, a).value()); });
  CheckUnary(V6_vconv_hf_h, 16, kHf,
             [](uint32_t a) { return reference::ToIeee(kHf, static_cast<int16_t>(a)); });
  CheckUnary(V6_vconv_sf_w, 32, kSf,
             [](uint32_t a) { return reference::ToIeee(kSf, static_cast<int32_t>(a)); });
}

TEST_F(Qfloat, OrdersNumbersWithMinusZeroBelowZeroAndNanOutermost) {
  const auto check = [&](int bits, const Values& ascending, std::array<isa::Op, 2> min_max) {
    Values a, b, lesser, greater;
    for (size_t i = 0; i < ascending.size(); ++i) {
      for (size_t j = 0; j < ascending.size(); ++j) {
        a.push_back(ascending[i]);
        b.push_back(ascending[j]);
        lesser.push_back(ascending[std::min(i, j)]);
        greater.push_back(ascending[std::max(i, j)]);
      }
    }
    Check(min_max[0], bits, bits, a, b, lesser);
    Check(min_max[1], bits, bits, a, b, greater);
  };
  check(16, {0xfe00, 0xfc00, 0xc000, 0xbc00, 0x8001, 0x8000, 0, 1, 0x3c00, 0x7c00, 0x7e00},
        {V6_vmin_hf, V6_vmax_hf});
  check(32, {0xffc00000, 0xff800000, 0xbf800000, 0x80000000, 0, 1, 0x3f800000, 0x7fc00000},
        {V6_vmin_sf, V6_vmax_sf});
}

}  // namespace
}  // namespace hexkiln::emulator::hvx
