// Large matrix products: the checks, and the tiled kernel for back ends without a vendor library.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/backend.h"

#include <stdio.h>
#include <stdlib.h>

extern const char embedded_bf16_cl[], embedded_product_cl[];

enum { TILE = 64, LONGEST_SIDE = 1 << 30 };

product_extent product_extent_a(const device_product_shape *s) {
  return (product_extent){"A", s->transpose_a ? s->depth : s->rows, s->transpose_a ? s->rows : s->depth, s->a_stride,
                          s->bf16_factors};
}

product_extent product_extent_b(const device_product_shape *s) {
  return (product_extent){"B", s->transpose_b ? s->columns : s->depth, s->transpose_b ? s->depth : s->columns,
                          s->b_stride, s->bf16_factors};
}

product_extent product_extent_c(const device_product_shape *s) {
  return (product_extent){"C", s->rows, s->columns, s->c_stride, s->bf16_result};
}

product_extent product_extent_bias(const device_product_shape *s) {
  return (product_extent){"bias", 1, s->columns, s->columns, s->bf16_result};
}

static levada_status check_extent(product_extent matrix, levada_error *error) {
  if (matrix.rows > 0 && matrix.rows <= LONGEST_SIDE && matrix.columns > 0 && matrix.columns <= matrix.stride &&
      matrix.stride <= LONGEST_SIDE)
    return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "a product's %s is %zu by %zu with a stride of %zu: each must be from 1 to %d, and the stride at "
                     "least a row",
                     matrix.name, matrix.rows, matrix.columns, matrix.stride, LONGEST_SIDE);
}

static levada_status check_shape(const device_product_shape *shape, levada_error *error) {
  TRY(check_extent(product_extent_a(shape), error));
  TRY(check_extent(product_extent_b(shape), error));
  TRY(check_extent(product_extent_c(shape), error));
  size_t alignment = shape->alignment_bytes;
  if (alignment < sizeof(float) || (alignment & (alignment - 1)) != 0)
    return levada_fail(error, LEVADA_INVALID, "a product's alignment is %zu bytes: expected a power of two, at least 4",
                       alignment);
  if (shape->epilogue > EPILOGUE_BIAS_RELU)
    return levada_fail(error, LEVADA_INVALID, "a product's epilogue is %u, which names none", shape->epilogue);
  if (shape->bf16_result && !shape->bf16_factors)
    return levada_fail(error, LEVADA_INVALID, "a product's C is bf16 and its A and B are float32: expected bf16 too");
  return LEVADA_OK;
}

// Threads along one edge of a block.
static size_t block_side(const levada_device *device) { return device->info.block_threads >= 256 ? 16 : 8; }

static levada_status create_tiled(device_product *product, levada_error *error) {
  const device_product_shape *s = &product->shape;
  char constants[512];
  snprintf(constants, sizeof constants,
           "#define TILE %d\n#define SIDE %zu\n#define ROWS %zu\n#define COLUMNS %zu\n#define DEPTH %zu\n"
           "#define A_ROW %zu\n#define A_DEPTH %zu\n#define B_DEPTH %zu\n#define B_COLUMN %zu\n#define C_ROW %zu\n"
           "#define BIAS %d\n#define RELU %d\n#define BF16_FACTORS %d\n#define BF16_RESULT %d\n",
           TILE, block_side(product->device), s->rows, s->columns, s->depth, s->transpose_a ? 1 : s->a_stride,
           s->transpose_a ? s->a_stride : 1, s->transpose_b ? 1 : s->b_stride, s->transpose_b ? s->b_stride : 1,
           s->c_stride, s->epilogue != EPILOGUE_NONE, s->epilogue == EPILOGUE_BIAS_RELU, s->bf16_factors,
           s->bf16_result);
  const char *sources[] = {constants, embedded_bf16_cl, embedded_product_cl, NULL};
  TRY(levada_program_create(product->device, sources, &product->program, error));
  return levada_program_kernel(product->program, "product", &product->kernel, error);
}

levada_status device_product_create(levada_device *device, const device_product_shape *shape,
                                    device_product **out_product, levada_error *error) {
  *out_product = NULL;
  TRY(check_shape(shape, error));
  TRY(device_check_running(device, "create a product", error));
  device_product *product = malloc(sizeof *product);
  if (!product) return fail_memory(error, "a product");
  *product = (device_product){.device = device_retain(device), .shape = *shape};
  product->shape.stack = size_max(shape->stack, 1);
  levada_status status = device->ops->products ? device->ops->products->create(product, error) : LEVADA_OK;
  if (status == LEVADA_OK && !product->native) status = create_tiled(product, error);
  if (status == LEVADA_OK)
    *out_product = product;
  else
    device_product_destroy(product);
  return status;
}

void device_product_destroy(device_product *product) {
  if (!product) return;
  if (product->native) product->device->ops->products->release(product);
  levada_program_destroy(product->program);
  device_close(product->device);
  free(product);
}

static levada_status check_operand(const device_product *product, levada_memory memory, product_extent matrix,
                                   size_t stack, levada_error *error) {
  size_t size_bytes = ((stack * matrix.rows - 1) * matrix.stride + matrix.columns) * product_element_bytes(matrix);
  levada_status status = device_check_memory(product->device, memory, size_bytes, matrix.name, error);
  if (status != LEVADA_OK) return error ? levada_fail(error, status, "a product's %s", error->message) : status;
  if (memory.offset_bytes % product->shape.alignment_bytes == 0) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID, "a product's %s is at offset %zu: expected a multiple of %zu", matrix.name,
                     memory.offset_bytes, product->shape.alignment_bytes);
}

levada_status device_product_run(device_product *product, levada_memory a, levada_memory b, levada_memory bias,
                                 levada_memory c, levada_error *error) {
  const device_product_shape *shape = &product->shape;
  TRY(check_operand(product, a, product_extent_a(shape), shape->stack, error));
  TRY(check_operand(product, b, product_extent_b(shape), shape->stack, error));
  TRY(check_operand(product, c, product_extent_c(shape), shape->stack, error));
  if (shape->epilogue == EPILOGUE_NONE)
    bias = (levada_memory){0};
  else
    TRY(check_operand(product, bias, product_extent_bias(shape), 1, error));
  if (product->native) return product->device->ops->products->run(product, &(device_operands){a, b, bias, c}, error);

  levada_argument arguments[] = {{.memory = a}, {.memory = b}, {.memory = bias}, {.memory = c}};
  size_t side = block_side(product->device);
  const product_extent extents[] = {product_extent_a(shape), product_extent_b(shape), {0}, product_extent_c(shape)};
  for (size_t done = 0; done < shape->stack; done++) {
    TRY(levada_kernel_launch(product->kernel, divide_up(shape->rows, TILE) * divide_up(shape->columns, TILE),
                             side * side, arguments, COUNT_OF(arguments), error));
    for (size_t i = 0; i < COUNT_OF(extents); i++)
      arguments[i].memory.offset_bytes += extents[i].rows * extents[i].stride * product_element_bytes(extents[i]);
  }
  return LEVADA_OK;
}
