// Matrix products against float64.
#include "engine/device/backend.h"

#include "conformance.h"

#include <float.h>
#include <math.h>

// A matrix with NaN before it, after it and between its rows: a stray read spoils a result, and a stray write shows.
// The host keeps floats, also for bf16.
typedef struct operand {
  product_extent extent;
  size_t margin, count; // In elements.
  float *all;
  levada_buffer *buffer;
} operand;

static float *element(const operand *matrix, size_t row, size_t column) {
  return &matrix->all[matrix->margin + row * matrix->extent.stride + column];
}

static levada_memory memory_of(const operand *matrix) {
  return at(matrix->buffer, matrix->margin * product_element_bytes(matrix->extent));
}

// Cuts each float to its upper half, if the matrix is bf16.
static void send(operand *matrix) {
  size_t size_bytes = matrix->count * product_element_bytes(matrix->extent);
  uint16_t *halves = new_array(matrix->count, sizeof *halves);
  for (size_t i = 0; matrix->extent.bf16 && i < matrix->count; i++) {
    uint32_t bits = 0;
    memcpy(&bits, &matrix->all[i], sizeof bits);
    halves[i] = (uint16_t)(bits >> 16);
  }
  ASSERT_OK(levada_memory_write(at(matrix->buffer, 0), matrix->extent.bf16 ? (void *)halves : matrix->all, size_bytes,
                                &failure));
  free(halves);
}

static void fetch(operand *matrix) {
  size_t size_bytes = matrix->count * product_element_bytes(matrix->extent);
  uint16_t *halves = new_array(matrix->count, sizeof *halves);
  ASSERT_OK(levada_memory_read(matrix->extent.bf16 ? (void *)halves : matrix->all, at(matrix->buffer, 0), size_bytes,
                               &failure));
  for (size_t i = 0; matrix->extent.bf16 && i < matrix->count; i++) {
    uint32_t bits = (uint32_t)halves[i] << 16;
    memcpy(&matrix->all[i], &bits, sizeof bits);
  }
  free(halves);
}

// The matrix starts at the weakest alignment that the shape allows. With a seed of 0 it is NaN too.
static operand new_operand(product_extent extent, size_t alignment_bytes, uint32_t seed) {
  operand matrix = {extent, 3 * alignment_bytes / product_element_bytes(extent)};
  matrix.count = 2 * matrix.margin + extent.rows * extent.stride;
  matrix.all = new_array(matrix.count, sizeof(float));
  for (size_t i = 0; i < matrix.count; i++) matrix.all[i] = NAN;
  uint32_t random = seed;
  for (size_t i = 0; seed != 0 && i < extent.rows * extent.columns; i++) {
    random = random * 1664525 + 1013904223;
    *element(&matrix, i / extent.columns, i % extent.columns) = (float)(random >> 8) * 0x1p-23F - 1;
  }
  matrix.buffer = new_buffer(matrix.count * product_element_bytes(extent), false);
  send(&matrix);
  if (extent.bf16) fetch(&matrix);
  return matrix;
}

static void free_operand(operand *matrix) {
  free(matrix->all);
  levada_buffer_destroy(matrix->buffer);
}

// The error allowed is the worst case for a sum of rounded terms, plus the loss of each factor's low bits in TF32,
// plus half a unit in the last place of a bf16 result. Factors that are bf16 lose nothing.
static void check_element(const device_product_shape *s, const operand *inputs, float found, size_t row,
                          size_t column) {
  double sum = s->epilogue == EPILOGUE_NONE ? 0 : *element(&inputs[2], 0, column), magnitude = fabs(sum);
  for (size_t k = 0; k < s->depth; k++) {
    double a = s->transpose_a ? *element(&inputs[0], k, row) : *element(&inputs[0], row, k);
    double b = s->transpose_b ? *element(&inputs[1], column, k) : *element(&inputs[1], k, column);
    sum += a * b;
    magnitude += fabs(a * b);
  }
  if (s->epilogue == EPILOGUE_BIAS_RELU) sum = fmax(sum, 0);
  double tolerance =
      magnitude * ((double)(s->depth + 2) * FLT_EPSILON / 2 + (s->tf32 && !s->bf16_factors ? 0x1p-9 : 0));
  if (s->bf16_result) tolerance += (fabs(sum) + tolerance) * 0x1p-8;
  if (!(fabs(found - sum) <= tolerance))
    GIVE_UP("%zux%zux%zu, transposes %d %d, epilogue %u, tf32 %d, bf16 %d %d, alignment %zu: C[%zu][%zu] is %.9g, "
            "expected %.9g",
            s->rows, s->columns, s->depth, s->transpose_a, s->transpose_b, s->epilogue, s->tf32, s->bf16_factors,
            s->bf16_result, s->alignment_bytes, row, column, found, sum);
}

static void check_result(const device_product_shape *shape, const operand *inputs, const operand *c) {
  size_t written = 0;
  for (size_t i = 0; i < c->count; i++) written += !isnan(c->all[i]);
  for (size_t row = 0; row < shape->rows; row++)
    for (size_t column = 0; column < shape->columns; column++)
      check_element(shape, inputs, *element(c, row, column), row, column);
  assert_int_equal(written, shape->rows * shape->columns);
}

static device_product *new_product(const device_product_shape *shape) {
  device_product *product = NULL;
  ASSERT_OK(device_product_create(device, shape, &product, &failure));
  return product;
}

static levada_status run(device_product *product, const operand *inputs, const operand *c) {
  return device_product_run(product, memory_of(&inputs[0]), memory_of(&inputs[1]), memory_of(&inputs[2]), memory_of(c),
                            &failure);
}

// A product's first run is inside a recording, as in a stage. A second product, run directly, gives the same bits.
static void check_product(device_product_shape shape) {
  size_t alignment = shape.alignment_bytes;
  operand inputs[] = {new_operand(product_extent_a(&shape), alignment, 1),
                      new_operand(product_extent_b(&shape), alignment, 2),
                      new_operand(product_extent_bias(&shape), alignment, 3)};
  operand replayed = new_operand(product_extent_c(&shape), alignment, 0);
  operand direct = new_operand(product_extent_c(&shape), alignment, 0);
  device_product *first = new_product(&shape), *second = new_product(&shape);
  device_recording *recording = NULL;
  ASSERT_OK(device_record_begin(device, &failure));
  ASSERT_OK(run(first, inputs, &replayed));
  ASSERT_OK(device_record_end(device, &recording, &failure));
  ASSERT_OK(device_replay(recording, &failure));
  ASSERT_OK(run(second, inputs, &direct));
  fetch(&replayed);
  fetch(&direct);
  check_result(&shape, inputs, &replayed);
  assert_int_equal(memcmp(replayed.all, direct.all, direct.count * sizeof(float)), 0);

  device_recording_destroy(recording);
  device_product_destroy(first);
  device_product_destroy(second);
  for (size_t i = 0; i < COUNT_OF(inputs); i++) free_operand(&inputs[i]);
  free_operand(&replayed);
  free_operand(&direct);
}

// The parts of a long sum, as a weight gradient takes them.
static void check_stack(bool bf16) {
  enum { STACK = 3 };
  device_product_shape shape = {20,
                                35,
                                is_simulated() ? 3 : 48,
                                24,
                                bf16 ? 40 : 36,
                                36,
                                .transpose_a = true,
                                .alignment_bytes = 16,
                                .stack = STACK,
                                .bf16_factors = bf16};
  product_extent extents[] = {product_extent_a(&shape), product_extent_b(&shape), product_extent_c(&shape)};
  operand whole[3];
  for (size_t i = 0; i < 3; i++) {
    product_extent stacked = extents[i];
    stacked.rows *= STACK;
    whole[i] = new_operand(stacked, 16, (i + 1) % 3);
  }
  device_product *product = new_product(&shape);
  ASSERT_OK(run(product, whole, &whole[2]));
  fetch(&whole[2]);
  for (size_t part = 0; part < STACK; part++) {
    operand one[3];
    for (size_t i = 0; i < 3; i++)
      one[i] = (operand){extents[i], whole[i].margin + part * extents[i].rows * extents[i].stride, .all = whole[i].all};
    for (size_t i = 0; i < shape.rows * shape.columns; i++)
      check_element(&shape, one, *element(&one[2], i / shape.columns, i % shape.columns), i / shape.columns,
                    i % shape.columns);
  }
  device_product_destroy(product);
  for (size_t i = 0; i < 3; i++) free_operand(&whole[i]);
}

static void a_stack_is_its_products_one_by_one(void **state) {
  (void)state;
  check_stack(false);
  check_stack(true);
}

// Each result is 1 * x + 1 * y, which float32 holds exactly.
static void a_bf16_result_is_the_nearest_even_and_keeps_a_nan(void **state) {
  (void)state;
  static const float cases[][3] = {
      {1, 0x1p-8F, 1},         {0x1.02p0F, 0x1p-8F, 0x1.04p0F},   {1, 0x1.02p-8F, 0x1.02p0F}, {-1, -0x1.FEp-9F, -1},
      {0x1.FEp0F, 0x1p-8F, 2}, {0x1.FEp127F, 0x1p119F, INFINITY}, {-INFINITY, 1, -INFINITY},  {NAN, 1, NAN}};
  device_product_shape shape = {
      1, COUNT_OF(cases), 2, 8, 8, 8, .alignment_bytes = 16, .bf16_factors = true, .bf16_result = true};
  operand all[] = {new_operand(product_extent_a(&shape), 16, 0), new_operand(product_extent_b(&shape), 16, 0),
                   new_operand(product_extent_c(&shape), 16, 0)};
  for (size_t k = 0; k < 2; k++) {
    *element(&all[0], 0, k) = 1;
    for (size_t i = 0; i < COUNT_OF(cases); i++) *element(&all[1], k, i) = cases[i][k];
  }
  send(&all[0]);
  send(&all[1]);
  device_product *product = new_product(&shape);
  ASSERT_OK(run(product, all, &all[2]));
  fetch(&all[2]);
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    float found = *element(&all[2], 0, i), expected = cases[i][2];
    if (isnan(expected) ? !isnan(found) : found != expected)
      GIVE_UP("%a + %a is %a, expected %a", cases[i][0], cases[i][1], found, expected);
  }
  device_product_destroy(product);
  for (size_t i = 0; i < COUNT_OF(all); i++) free_operand(&all[i]);
}

typedef struct product_size {
  size_t rows, columns, depth, padding, alignment_bytes;
} product_size;

static const product_size sizes[] = {
    {67, 131, 19, 3, 4}, {1, 1, 1, 0, 4}, {128, 192, 64, 0, 256}, {3, 70, 33, 1, 16}, {32, 16, 4096, 4, 64}};

// A form counts through the two transposes, the three epilogues, and then these.
enum { FP32_FORMS = 0, TF32_FORMS = 12, BF16_FACTOR_FORMS = 24, BF16_RESULT_FORMS = 36, FORMS = 48 };

static device_product_shape shape_of(product_size size, unsigned form) {
  device_product_shape s = {size.rows, size.columns, size.depth};
  s.transpose_a = form & 1;
  s.transpose_b = form & 2;
  s.epilogue = (device_epilogue)(form / 4 % 3);
  s.tf32 = form >= TF32_FORMS;
  s.bf16_factors = form >= BF16_FACTOR_FORMS;
  s.bf16_result = form >= BF16_RESULT_FORMS;
  s.a_stride = (s.transpose_a ? s.rows : s.depth) + size.padding;
  s.b_stride = (s.transpose_b ? s.depth : s.columns) + size.padding;
  s.c_stride = s.columns + size.padding;
  s.alignment_bytes = size.alignment_bytes;
  return s;
}

// The tiled kernel ignores `tf32` and is compiled for each shape, so there each form gets one size, not all.
static void products_match_float64(void **state) {
  (void)state;
  bool library = address.backend == DEVICE_CUDA;
  if (is_simulated()) {
    check_product(shape_of((product_size){3, 66, 1, 1, 4}, 3));
    check_product(shape_of((product_size){3, 5, 17, 1, 4}, 8));
    check_product(shape_of((product_size){3, 5, 17, 1, 4}, BF16_RESULT_FORMS + 8));
    return;
  }
  for (unsigned form = FP32_FORMS; form < FORMS; form++) {
    if (!library && form >= TF32_FORMS && form < BF16_FACTOR_FORMS) continue;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
      if (library || i == form % COUNT_OF(sizes)) check_product(shape_of(sizes[i], form));
  }
}

// Or the tests above would pass on the tiled kernel, however wrong our use of the library.
static void only_cuda_uses_a_library(void **state) {
  (void)state;
  bool library = address.backend == DEVICE_CUDA;
  for (unsigned form = 0; form < (library ? FORMS : 3); form++) {
    device_product_shape shape = shape_of(sizes[library ? 2 : form], form);
    device_product *product = new_product(&shape);
    if ((product->native != NULL) != library) GIVE_UP("form %u %s a library", form, library ? "lacks" : "uses");
    device_product_destroy(product);
  }
}

static void bad_shapes_are_refused(void **state) {
  (void)state;
  device_product *product = NULL;
  device_product_shape good = shape_of(sizes[0], 0), shape = good;
  shape.depth = 0;
  ASSERT_FAILS(device_product_create(device, &shape, &product, &failure), LEVADA_INVALID, "A is 67 by 0");
  shape = good;
  shape.c_stride = 130;
  ASSERT_FAILS(device_product_create(device, &shape, &product, &failure), LEVADA_INVALID, "stride of 130");
  shape = good;
  shape.alignment_bytes = 12;
  ASSERT_FAILS(device_product_create(device, &shape, &product, &failure), LEVADA_INVALID, "power of two");
  shape = good;
  shape.bf16_result = true;
  ASSERT_FAILS(device_product_create(device, &shape, &product, &failure), LEVADA_INVALID, "expected bf16 too");
  assert_null(product);
}

static void bad_operands_are_refused(void **state) {
  (void)state;
  enum { SIZE = 1 << 16 };
  device_product_shape shape = shape_of(sizes[0], 5);
  device_product *product = new_product(&shape);
  levada_buffer *buffer = new_buffer(SIZE, false);
  levada_memory good = at(buffer, 0);
  ASSERT_FAILS(device_product_run(product, at(buffer, 2), good, good, good, &failure), LEVADA_INVALID, "multiple of 4");
  ASSERT_FAILS(device_product_run(product, good, good, at(NULL, 0), good, &failure), LEVADA_INVALID, "bias has no");
  ASSERT_FAILS(device_product_run(product, good, good, good, at(buffer, SIZE / 2), &failure), LEVADA_INVALID,
               "C needs");
  levada_buffer_destroy(buffer);
  device_product_destroy(product);
}

int main(void) {
  const struct CMUnitTest tests[] = {DEVICE_TEST(products_match_float64),
                                     DEVICE_TEST(only_cuda_uses_a_library),
                                     DEVICE_TEST(a_stack_is_its_products_one_by_one),
                                     DEVICE_TEST(a_bf16_result_is_the_nearest_even_and_keeps_a_nan),
                                     DEVICE_TEST(bad_shapes_are_refused),
                                     DEVICE_TEST(bad_operands_are_refused)};
  return run_conformance(tests, COUNT_OF(tests), true);
}
