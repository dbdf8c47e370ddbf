// The transform: lines to edges.
#include "workloads/convert/edges/parse.h"
#include "engine/base/sizes.h"

#include <string.h>

extern const char embedded_edge_numbers_cl[], embedded_edge_lines_cl[], embedded_edge_kernel_cl[];

// No line takes more room as words, for its length, than this one.
enum { DENSEST_LINE = sizeof "0 0 0\n" - 1 };

uint64_t edges_most_vertices(void) { return size_min(INT32_MAX, cpu_memory_bytes() / 2 / sizeof(uint64_t)); }

// A whole number, least limb first, with room for 2^1023 and so for 5^326 with 128 bits to spare.
enum { LIMBS = 32 };

// The power of ten that is `limbs` * 2^exponent. The number has over 128 bits.
static edge_power power_of(const uint32_t *limbs, int exponent) {
  int top = LIMBS - 1;
  while (limbs[top] == 0) top--;
  int zeros = __builtin_clz(limbs[top]);
  uint64_t quarters[4];
  for (int i = 0; i < 4; i++) quarters[i] = ((uint64_t)limbs[top - i] << 32 | limbs[top - i - 1]) << zeros >> 32;
  return (edge_power){quarters[0] << 32 | quarters[1], quarters[2] << 32 | quarters[3],
                      exponent + 32 * (top - 1) - zeros};
}

static void fill_powers(edge_power *powers) {
  uint32_t rising[LIMBS] = {[4] = 1}, falling[LIMBS] = {[LIMBS - 1] = 1U << 31};
  for (int power = 0; power <= EDGE_MOST_POWER; power++) {
    powers[power - EDGE_LEAST_POWER] = power_of(rising, power - 32 * 4);
    uint64_t carry = 0;
    for (int i = 0; i < LIMBS; i++, carry >>= 32) rising[i] = (uint32_t)(carry += 5 * (uint64_t)rising[i]);
  }
  for (int power = -1; power >= EDGE_LEAST_POWER; power--) {
    uint64_t rest = 0;
    for (int i = LIMBS - 1; i >= 0; i--, rest %= 5) falling[i] = (uint32_t)((rest = rest << 32 | falling[i]) / 5);
    powers[power - EDGE_LEAST_POWER] = power_of(falling, power - (32 * LIMBS - 1));
  }
}

static levada_status prepare(const levada_settings *settings, size_t in_room, void *constants, size_t *out_room,
                             levada_error *error) {
  (void)settings;
  (void)error;
  edge_constants *filled = constants;
  filled->most_vertices = edges_most_vertices();
  fill_powers(filled->powers);
  *out_room = sizeof(edge_head) + divide_up(in_room, DENSEST_LINE) * 2 * sizeof(uint64_t);
  return LEVADA_OK;
}

bool edges_take_any_line(parser *self, uint32_t begin, uint32_t end) {
  uint64_t ids = 0, weight = 0;
  edge_kind kind = edge_parse_line(self->bytes, begin, end, self->head.layout, self->constants, &ids, &weight);
  if (kind == EDGE_NOTHING || kind == EDGE_UNSETTLED) return kind == EDGE_NOTHING;
  self->head.spare_lines += kind == EDGE_SPARE;
  *self->words++ = ids;
  if (edge_words(self->head.layout) == 2) *self->words++ = weight;
  return true;
}

// False if a line is left to the writer.
static bool take_lines(parser *self, cpu_isa isa) {
#if defined(__x86_64__)
  if (isa == ISA_AVX512) return edges_take_lines_avx512(self);
  if (isa == ISA_AVX2) return edges_take_lines_avx2(self);
#else
  (void)isa;
#endif
  return take_lines_by(self, (plain_steps){find_ends, read_ids, read_weight, 0});
}

static void convert(const void *constants, cpu_isa isa, const levada_chunk *in, levada_chunk *out) {
  if (in->size_bytes > sizeof(edge_head)) {
    parser self = {.constants = constants,
                   .bytes = chunk_view(in) + sizeof(edge_head),
                   .size = (uint32_t)(in->size_bytes - sizeof(edge_head)),
                   .words = (uint64_t *)(chunk_bytes(out) + sizeof(edge_head)),
                   .head = *(const edge_head *)chunk_view(in)};
    if (take_lines(&self, isa)) {
      *(edge_head *)chunk_bytes(out) = self.head;
      out->size_bytes = (uint64_t)((uint8_t *)self.words - chunk_bytes(out));
      return;
    }
  }
  memcpy(out, in, sizeof *in + in->size_bytes);
}

static const levada_setting settings[] = {FLOW_TRANSFORM_SETTINGS, {0}};
static const char *const sources[] = {embedded_edge_numbers_cl, embedded_edge_lines_cl, embedded_edge_kernel_cl, NULL};

const flow_transform edges_transform = {
    .type = FLOW_GPU_TRANSFORM("edgelist-to-edges", "Parses the lines of an edge list", settings),
    .takes = EDGES_TEXT,
    .gives = EDGES_PARSED,
    .constants_bytes = sizeof(edge_constants),
    .prepare = prepare,
    .convert = convert,
    .sources = sources};
