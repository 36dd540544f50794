// Ordinary C that makes a compiler emit many kinds of code. Prints a checksum for each workload.
#include <stdarg.h>
#include <stdint.h>

#define COUNT 777  // no multiple of a vector, so that loops have remainders
#define WORKLOAD static __attribute__((noinline)) void
#define EACH(i) for (int i = 0; i < COUNT; ++i)

static uint64_t seed = 0x9e3779b97f4a7c15;
static uint64_t checksum;

static uint8_t bytes[3][COUNT];
static int16_t halves[3][COUNT];
static int32_t words[3][COUNT];

static long SystemCall(long number, long a, long b, long c) {
  register long r0 __asm__("r0") = a;
  register long r1 __asm__("r1") = b;
  register long r2 __asm__("r2") = c;
  register long r6 __asm__("r6") = number;
  __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r6) : "memory");
  return r0;
}

// The compiler calls these two by itself.
void* memcpy(void* to, const void* from, unsigned size) {
  for (unsigned i = 0; i < size; ++i) ((uint8_t*)to)[i] = ((const uint8_t*)from)[i];
  return to;
}

void* memset(void* to, int value, unsigned size) {
  for (unsigned i = 0; i < size; ++i) ((uint8_t*)to)[i] = value;
  return to;
}

static uint64_t Random(void) {
  seed ^= seed << 13;
  seed ^= seed >> 7;
  return seed ^= seed << 17;
}

static void Mix(uint64_t value) { checksum = (checksum ^ value ^ checksum >> 29) * 0x100000001b3; }

static void MixBytes(const void* data, unsigned size) {
  for (unsigned i = 0; i < size; ++i) Mix(((const uint8_t*)data)[i]);
}

static int Clamp(int value, int low, int high) {
  return value < low ? low : value > high ? high : value;
}

WORKLOAD Integers(void) {
  EACH(i) {
    const uint64_t a = Random();
    const uint64_t b = Random() >> i % 61 | 1;
    Mix(a / b + a % b + (uint32_t)a / (uint32_t)b + (int32_t)(a >> 33) % (int32_t)b);
    Mix((int64_t)a / 1000003 + (a << i % 64) + ((int64_t)a >> b % 64) + a * b);
    Mix(__builtin_popcountll(a) + __builtin_clzll(b) + __builtin_ctz(a | 1 << 31));
    Mix(__builtin_bswap64(a) ^ __builtin_bitreverse32(b) ^ (a << 7 | a >> 57));
    int32_t sum;
    Mix(__builtin_add_overflow((int32_t)a, (int32_t)b, &sum) ? ~sum : sum);
  }
}

WORKLOAD Floats(void) {
  float single = 1;
  double wide = 1;
  EACH(i) {
    const float x = (float)(int32_t)Random() / 65536;
    const double y = (double)(int64_t)Random() * 0x1p-50;
    single = single * 0.75f + x / (1 + x * x) + (x > -3 ? x : -3);
    wide = wide * 0.5 + y / (1 + y * y) - (y < single ? y : single);
    MixBytes(&single, sizeof single);
    MixBytes(&wide, sizeof wide);
    Mix((int32_t)single + (int64_t)wide + (uint32_t)(float)(y * y));
  }
}

struct Record {
  uint32_t key : 11;
  int32_t delta : 9;
  uint32_t flag : 1;
  char name[13];
  int64_t total;
};

static int ByKey(const struct Record* a, const struct Record* b) { return a->key - b->key; }
static int ByTotal(const struct Record* a, const struct Record* b) {
  return (a->total > b->total) - (a->total < b->total);
}

static void Sort(struct Record* records, int count,
                 int (*compare)(const struct Record*, const struct Record*)) {
  if (count < 2) return;
  const struct Record pivot = records[count / 2];
  int low = 0;
  int high = count - 1;
  while (low <= high) {
    while (compare(&records[low], &pivot) < 0) ++low;
    while (compare(&records[high], &pivot) > 0) --high;
    if (low > high) break;
    const struct Record held = records[low];
    records[low++] = records[high];
    records[high--] = held;
  }
  Sort(records, high + 1, compare);
  Sort(records + low, count - low, compare);
}

WORKLOAD Records(void) {
  const int count = 150 + Random() % 50;
  struct Record records[count];
  for (int i = 0; i < count; ++i) {
    const uint64_t bits = Random();
    records[i] = (struct Record){bits & 2047, (int8_t)(bits >> 11), bits >> 63, "record", bits};
    records[i].name[6 + i % 6] += i;
  }
  for (int pass = 0; pass < 2; ++pass) {
    Sort(records, count, pass ? ByKey : ByTotal);
    for (int i = 0; i < count; ++i) Mix(records[i].delta * records[i].flag + records[i].name[7]);
  }
}

static __attribute__((noinline)) int64_t Sum(int count, ...) {
  va_list arguments;
  va_start(arguments, count);
  int64_t sum = 0;
  for (int i = 0; i < count; ++i) {
    sum += i % 2 ? va_arg(arguments, int64_t) : va_arg(arguments, int);
  }
  va_end(arguments);
  return sum;
}

WORKLOAD Interpreter(void) {
  uint32_t stack[8] = {0};
  unsigned top = 0;
  EACH(i) {
    uint32_t* cell = &stack[top % 8];
    const uint32_t operand = words[0][i];
    // clang-format off
    switch (bytes[0][i] % 10) {
      case 0: stack[++top % 8] = operand; break;
      case 1: stack[--top % 8] += *cell; break;
      case 2: *cell *= operand; break;
      case 3: *cell |= 1U << operand % 32; break;
      case 4: *cell = *cell > operand ? *cell - operand : 7; break;
      case 5: *cell ^= Sum(4, i, (int64_t)operand << 9, -3, (int64_t)*cell); break;
      case 6: __atomic_fetch_add(cell, operand, __ATOMIC_SEQ_CST); break;
      case 7: __sync_val_compare_and_swap(cell, stack[0], operand); break;
      case 8: __atomic_fetch_xor((uint8_t*)cell + i % 4, operand, __ATOMIC_ACQ_REL); break;
      default: Mix(*cell);
    }
    // clang-format on
  }
  MixBytes(stack, sizeof stack);
}

WORKLOAD Pixels(void) {
  EACH(i) bytes[2][i] = (bytes[0][i] + bytes[1][i] + 1) >> 1;
  MixBytes(bytes[2], COUNT);
  EACH(i) bytes[2][i] = Clamp(bytes[0][i] * 3 - bytes[1][i], 0, 255);
  MixBytes(bytes[2], COUNT);
  for (int i = 1; i < COUNT - 1; ++i) {
    halves[2][i] = bytes[0][i - 1] - 2 * bytes[0][i] + (int8_t)bytes[1][i + 1];
  }
  MixBytes(halves[2], sizeof halves[2]);
  for (int i = 0; i < COUNT / 3; ++i) {
    bytes[2][i] =
        (77 * bytes[0][3 * i] + 150 * bytes[0][3 * i + 1] + 29 * bytes[0][3 * i + 2]) >> 8;
  }
  MixBytes(bytes[2], COUNT);
  uint32_t distance = 0;
  EACH(i) distance += __builtin_abs(bytes[0][i] - bytes[1][i]);
  Mix(distance);
}

WORKLOAD Signals(void) {
  EACH(i) halves[2][i] = Clamp((halves[0][i] * halves[1][i] + 0x4000) >> 15, -32768, 32767);
  MixBytes(halves[2], sizeof halves[2]);
  EACH(i) words[2][i] = (int64_t)words[0][i] * words[1][i] >> 32;
  MixBytes(words[2], sizeof words[2]);
  EACH(i) words[2][i] = words[0][i] < 0 ? words[1][i] >> (bytes[0][i] & 31) : halves[0][i] * 12345;
  MixBytes(words[2], sizeof words[2]);
  EACH(i) {
    if (halves[0][i] > halves[1][i]) words[2][i] = __builtin_clz(words[0][COUNT - 1 - i] | 1);
  }
  MixBytes(words[2], sizeof words[2]);
  uint32_t dot = 0;
  int32_t peak = 0;
  EACH(i) dot += halves[0][i] * halves[1][i];
  EACH(i) peak = words[0][i] > peak ? words[0][i] : peak;
  Mix(dot ^ peak);
}

WORKLOAD Matrices(void) {
  enum { kRows = 5, kDepth = 6, kColumns = 128 };
  for (int row = 0; row < kRows; ++row) {
    int32_t* out = &words[2][row * kColumns];
    for (int column = 0; column < kColumns; ++column) out[column] = 0;
    for (int k = 0; k < kDepth; ++k) {
      for (int column = 0; column < kColumns; ++column) {
        out[column] += halves[0][row * kDepth + k] * (int8_t)bytes[1][k * kColumns + column];
      }
    }
  }
  MixBytes(words[2], sizeof words[2]);
}

void _start(void) {
  static void (*const workloads[])(void) = {Integers, Floats,  Records, Interpreter,
                                            Pixels,   Signals, Matrices};
  for (int k = 0; k < 2; ++k) {
    EACH(i) {
      const uint64_t bits = Random();
      bytes[k][i] = bits;
      halves[k][i] = bits >> 8;
      words[k][i] = bits >> 24;
    }
  }
  for (unsigned w = 0; w < sizeof workloads / sizeof *workloads; ++w) {
    checksum = 0;
    workloads[w]();
    char line[17] = {[16] = '\n'};
    for (int i = 0; i < 16; ++i) line[i] = "0123456789abcdef"[checksum >> (60 - 4 * i) & 15];
    SystemCall(64, 1, (long)line, sizeof line);  // write
  }
  SystemCall(93, 0, 0, 0);  // exit
}
