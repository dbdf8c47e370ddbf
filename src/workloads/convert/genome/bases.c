// The loops over bases in plain C, eight at a time in a word.
#include "workloads/convert/genome/bases.h"

#include <string.h>

#define EACH_BYTE 0x0101010101010101ULL

void flags_set(uint64_t *flags, size_t from, size_t to) {
  if (from >= to) return;
  size_t first = from / 64, last = (to - 1) / 64;
  uint64_t head = UINT64_MAX << from % 64, tail = UINT64_MAX >> (63 - (to - 1) % 64);
  if (first == last) {
    flags[first] |= head & tail;
    return;
  }
  flags[first] |= head;
  memset(flags + first + 1, 0xFF, (last - first - 1) * sizeof *flags);
  flags[last] |= tail;
}

void base_classes_init(base_classes *classes) {
  memset(classes->of, CLASS_STRAY, sizeof classes->of);
  for (const char *blank = " \t\n\v\f\r"; *blank; blank++) classes->of[(uint8_t)*blank] = 0;
  for (int letter = 'A'; letter <= 'Z'; letter++) classes->of[letter] = CLASS_BASE | CLASS_UNKNOWN | CLASS_AMBIGUOUS;
  for (int code = 0; code < 4; code++) classes->of[(uint8_t) "TCAG"[code]] = CLASS_BASE | code;
  classes->of['U'] = classes->of['T'] | CLASS_URACIL;
  classes->of['N'] = CLASS_BASE | CLASS_UNKNOWN;
  classes->of['-'] = classes->of['X'];
  for (int letter = 'A'; letter <= 'Z'; letter++) classes->of[letter - 'A' + 'a'] = classes->of[letter] | CLASS_LOWER;
}

static bool all_letters(uint64_t word) {
  uint64_t folded = (word | 0x20 * EACH_BYTE) & 0x7F * EACH_BYTE;
  uint64_t from_a = folded + (0x80 - 'a') * EACH_BYTE, past_z = folded + (0x7F - 'z') * EACH_BYTE;
  return (from_a & ~past_z & ~word & 0x80 * EACH_BYTE) == 0x80 * EACH_BYTE;
}

static size_t compact(const base_classes *classes, const uint8_t *text, size_t size, uint8_t *letters,
                      packed_head *tally) {
  size_t count = 0;
  for (size_t at = 0; at < size;) {
    uint64_t word = 0;
    if (size - at >= sizeof word) memcpy(&word, text + at, sizeof word);
    if (all_letters(word)) {
      memcpy(letters + count, &word, sizeof word);
      count += sizeof word;
      at += sizeof word;
      continue;
    }
    for (size_t stop = size - at < sizeof word ? size : at + sizeof word; at < stop; at++) {
      uint8_t byte = text[at], kind = classes->of[byte];
      letters[count] = byte == '-' ? 'X' : byte;
      count += (kind & CLASS_BASE) != 0;
      tally->lines += byte == '\n';
      if (!(kind & CLASS_STRAY)) continue;
      tally->strays++;
      if (stray_key(tally->lines, byte) < tally->stray) tally->stray = stray_key(tally->lines, byte);
    }
  }
  return count;
}

// One flag of each of a word's bytes, as the bits of a byte.
static uint64_t gather_flag(uint64_t kinds, unsigned flag) {
  return (kinds / flag & EACH_BYTE) * 0x0102040810204080ULL >> 56;
}

static uint32_t count_flag(uint64_t kinds, unsigned flag) { return (kinds / flag & EACH_BYTE) * EACH_BYTE >> 56; }

// The codes of four bytes, as one.
static uint8_t gather_codes(uint32_t kinds) { return (kinds & 0x03030303U) * 0x40100401U >> 24; }

static void pack(const base_classes *classes, const uint8_t *letters, size_t groups, planes to, packed_head *tally) {
  for (size_t group = 0; group < groups; group++) {
    uint64_t unknown = 0, lower = 0;
    for (int first = 0; first < GROUP_BASES; first += 8) {
      uint64_t kinds = 0;
      for (int i = 0; i < 8; i++) kinds |= (uint64_t)classes->of[*letters++] << 8 * i;
      *to.packed++ = gather_codes((uint32_t)kinds);
      *to.packed++ = gather_codes(kinds >> 32);
      unknown |= gather_flag(kinds, CLASS_UNKNOWN) << first;
      lower |= gather_flag(kinds, CLASS_LOWER) << first;
      if (!(kinds & (CLASS_AMBIGUOUS | CLASS_URACIL) * EACH_BYTE)) continue;
      tally->ambiguous += count_flag(kinds, CLASS_AMBIGUOUS);
      tally->uracils += count_flag(kinds, CLASS_URACIL);
    }
    to.flags[RUNS_UNKNOWN][group] = unknown;
    to.flags[RUNS_LOWER][group] = lower;
  }
}

// The lowest 8 bits, each as a byte of all ones or none.
static uint64_t spread_flags(uint64_t bits) {
  uint64_t apart = (bits & 0xFF) * EACH_BYTE & 0x8040201008040201ULL;
  return ((apart + 0x7F * EACH_BYTE) >> 7 & EACH_BYTE) * 0xFF;
}

static void expand(planes from, size_t groups, uint8_t *letters) {
  static const char pairs[] = "TTTCTATGCTCCCACGATACAAAGGTGCGAGG";
  for (size_t group = 0; group < groups; group++)
    for (int first = 0; first < GROUP_BASES; first += 8, from.packed += 2, letters += 8) {
      uint64_t word = 0;
      for (int i = 0; i < 4; i++) {
        uint16_t pair;
        memcpy(&pair, pairs + 2 * (from.packed[i / 2] >> (i % 2 ? 0 : 4) & 15), sizeof pair);
        word |= (uint64_t)pair << 16 * i;
      }
      uint64_t unknown = spread_flags(from.flags[RUNS_UNKNOWN][group] >> first);
      uint64_t lower = spread_flags(from.flags[RUNS_LOWER][group] >> first);
      word = (word & ~unknown) | ('N' * EACH_BYTE & unknown) | (0x20 * EACH_BYTE & lower);
      memcpy(letters, &word, sizeof word);
    }
}

const base_kernels base_kernels_scalar = {compact, pack, expand};

const base_kernels *base_kernels_for(cpu_isa isa) {
#if defined(__x86_64__)
  if (isa == ISA_AVX512) return &base_kernels_avx512;
  if (isa == ISA_AVX2) return &base_kernels_avx2;
#endif
  (void)isa;
  return &base_kernels_scalar;
}
