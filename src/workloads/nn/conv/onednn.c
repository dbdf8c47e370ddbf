// The two versions differ only in how layouts and operations are described: 2 fills in structures of the caller's,
// and 3 makes objects. Declaring the calls here lets one build run with either.
#include "workloads/nn/conv/onednn.h"

#include "engine/base/error.h"
#include "engine/device/library.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
  CPU = 1,
  F32 = 3,
  ANY_LAYOUT = 1,
  TRAINING = 64,
  DIRECT = 1,
  IN_ORDER = 1,
  OWN_SCRATCHPAD = 1,
  QUERY_ARGUMENT = 255
};
enum { ARGUMENT_X = 1, ARGUMENT_Y = 17, ARGUMENT_W = 33, ARGUMENT_SCRATCHPAD = 80, OF_GRADIENT = 128 };
enum { MOST_RANK = 12, LAYOUT_2_BYTES = 1024, OPERATION_2_BYTES = 8192 }; // Version 2 needs 696 and 5,976.

typedef int64_t dims[MOST_RANK];
typedef const void *object;
typedef struct argument {
  int number;
  void *memory;
} argument;

#define COMMON_FUNCTIONS(X)                                                                                            \
  X(int, engine_create, (void **, int, size_t))                                                                        \
  X(int, stream_create, (void **, object, unsigned))                                                                   \
  X(int, stream_destroy, (object))                                                                                     \
  X(int, memory_create, (void **, object, object, void *))                                                             \
  X(int, memory_set_data_handle, (object, void *))                                                                     \
  X(int, memory_destroy, (object))                                                                                     \
  X(size_t, memory_desc_get_size, (object))                                                                            \
  X(int, primitive_attr_create, (void **))                                                                             \
  X(int, primitive_attr_set_scratchpad_mode, (object, int))                                                            \
  X(int, reorder_primitive_desc_create, (void **, object, object, object, object, object))                             \
  X(object, primitive_desc_query_md, (object, int, int))                                                               \
  X(int, primitive_desc_destroy, (object))                                                                             \
  X(int, primitive_create, (void **, object))                                                                          \
  X(int, primitive_execute, (object, object, int, const argument *))                                                   \
  X(int, primitive_destroy, (object))                                                                                  \
  X(int, sgemm,                                                                                                        \
    (char, char, int64_t, int64_t, int64_t, float, const float *, int64_t, const float *, int64_t, float, float *,     \
     int64_t))

// Version 2's, and then version 3's.
#define VERSION_FUNCTIONS(X)                                                                                           \
  X(int, memory_desc_init_by_tag, (void *, int, dims, int, int))                                                       \
  X(int, memory_desc_init_by_strides, (void *, int, dims, int, dims))                                                  \
  X(int, convolution_forward_desc_init, (void *, int, int, object, object, object, object, dims, dims, dims))          \
  X(int, convolution_backward_weights_desc_init, (void *, int, object, object, object, object, dims, dims, dims))      \
  X(int, convolution_backward_data_desc_init, (void *, int, object, object, object, dims, dims, dims))                 \
  X(int, primitive_desc_create, (void **, object, object, object, object))                                             \
  X(int, memory_desc_create_with_tag, (void **, int, dims, int, int))                                                  \
  X(int, memory_desc_create_with_strides, (void **, int, dims, int, dims))                                             \
  X(int, memory_desc_destroy, (object))                                                                                \
  X(int, convolution_forward_primitive_desc_create,                                                                    \
    (void **, object, int, int, object, object, object, object, dims, dims, dims, dims, object))                       \
  X(int, convolution_backward_weights_primitive_desc_create,                                                           \
    (void **, object, int, object, object, object, object, dims, dims, dims, dims, object, object))                    \
  X(int, convolution_backward_data_primitive_desc_create,                                                              \
    (void **, object, int, object, object, object, dims, dims, dims, dims, object, object))

typedef struct dnnl_api {
#define X(result, name, parameters) result(*name) parameters;
  COMMON_FUNCTIONS(X)
  VERSION_FUNCTIONS(X)
#undef X
  int (*get_threads)(void); // OpenMP's, if the library uses that.
  void (*set_threads)(int);
} dnnl_api;

static dnnl_api dnnl;
static void *library, *engine, *attributes;
static levada_error outcome;

static bool is_version_3(void) { return dnnl.memory_desc_destroy != NULL; }

static levada_status check(int code, const char *call, levada_error *error) {
  return code == 0 ? LEVADA_OK : levada_fail(error, LEVADA_DEVICE, "%s failed with oneDNN's status %d", call, code);
}
#define DNNL_CALL(error, name, ...) check(dnnl.name(__VA_ARGS__), "dnnl_" #name, error)

static levada_status discover(levada_error *error) {
  static const library_symbol symbols[] = {
#define X(result, name, parameters) {"dnnl_" #name, offsetof(dnnl_api, name)},
      COMMON_FUNCTIONS(X)
#undef X
  };
  const char *choice = conv_library_choice("LEVADA_ONEDNN");
  if (choice && strcmp(choice, "none") == 0) return LEVADA_OK;
  const char *const chosen[] = {choice, NULL}, *const usual[] = {"libdnnl.so.3", "libdnnl.so.2", NULL};
  levada_status status = library_open("oneDNN", choice ? chosen : usual, symbols, COUNT_OF(symbols), &dnnl, &library,
                                      choice ? error : NULL);
  if (!library) return status;
#define X(result, name, parameters) library_find(library, "dnnl_" #name, (void *)&dnnl.name);
  VERSION_FUNCTIONS(X)
#undef X
  library_find(library, "omp_get_max_threads", (void *)&dnnl.get_threads);
  library_find(library, "omp_set_num_threads", (void *)&dnnl.set_threads);
  TRY(DNNL_CALL(error, engine_create, &engine, CPU, 0));
  TRY(DNNL_CALL(error, primitive_attr_create, &attributes));
  return DNNL_CALL(error, primitive_attr_set_scratchpad_mode, attributes, OWN_SCRATCHPAD);
}

static void load(void) { discover(&outcome); }

levada_status onednn_load(bool *out_found, levada_error *error) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  *out_found = library != NULL;
  return library_outcome(&outcome, error);
}

// Sets this thread's OpenMP team, and returns the size before: the thread may be that of a program that has its own use
// for OpenMP.
static int use_threads(int count) {
  if (!dnnl.set_threads) return count;
  int before = dnnl.get_threads();
  dnnl.set_threads(count);
  return before;
}

bool onednn_gemm(const onednn_product *p) {
  int threads = use_threads(1);
  int code = dnnl.sgemm(p->a.transposed ? 'T' : 'N', p->b.transposed ? 'T' : 'N', p->rows, p->columns, p->depth, 1,
                        p->a.data, p->a.stride, p->b.data, p->b.stride, 0, p->out, p->out_stride);
  use_threads(threads);
  return code == 0;
}

bool onednn_multiply(conv_pass pass, const conv_product *p) {
  const onednn_matrix x = {p->x, p->x_stride}, w = {p->w, p->w_stride, pass == CONV_OUTPUT};
  const onednn_matrix y = {p->y, p->y_stride, pass == CONV_WEIGHTS};
  if (pass == CONV_OUTPUT)
    return onednn_gemm(&(onednn_product){p->rows, p->depth, p->filters, x, w, p->y, p->y_stride});
  if (pass == CONV_WEIGHTS)
    return onednn_gemm(&(onednn_product){p->filters, p->rows, p->depth, y, x, p->w, p->w_stride});
  return onednn_gemm(&(onednn_product){p->rows, p->filters, p->depth, y, w, p->x, p->x_stride});
}

enum { X, W, Y, SCRATCHPAD, ARGUMENTS };
enum { OPEN_WEIGHTS = SCRATCHPAD, LAYOUTS }; // The first three are ours, and the last is left to the library.

// What one thread needs to run a primitive.
typedef struct seat {
  void *stream, *scratchpad;
  argument arguments[ARGUMENTS];
} seat;

struct onednn_conv {
  conv_pass pass;
  void *layouts[LAYOUTS];
  void *descriptions[CONV_PASSES], *primitive; // A backward pass is described with the help of the forward one.
  void *reorder_description, *reorder, *plain_weights;
  size_t weight_floats, tiles;
  seat seats[];
};

// `sizes` are in oneDNN's order: count, channels, height, width.
static levada_status describe_layout(dims sizes, bool open, void **out_layout, levada_error *error) {
  dims strides = {sizes[1] * sizes[2] * sizes[3], 1, sizes[1] * sizes[3], sizes[1]};
  if (is_version_3())
    return open ? DNNL_CALL(error, memory_desc_create_with_tag, out_layout, 4, sizes, F32, ANY_LAYOUT)
                : DNNL_CALL(error, memory_desc_create_with_strides, out_layout, 4, sizes, F32, strides);
  *out_layout = calloc(1, LAYOUT_2_BYTES);
  if (!*out_layout) return fail_memory(error, "a convolution");
  return open ? DNNL_CALL(error, memory_desc_init_by_tag, *out_layout, 4, sizes, F32, ANY_LAYOUT)
              : DNNL_CALL(error, memory_desc_init_by_strides, *out_layout, 4, sizes, F32, strides);
}

static levada_status describe_pass(onednn_conv *conv, conv_pass pass, size_t stride, levada_error *error) {
  object x = conv->layouts[X], w = conv->layouts[OPEN_WEIGHTS], y = conv->layouts[Y];
  object forward = conv->descriptions[CONV_OUTPUT];
  void **out = &conv->descriptions[pass];
  dims steps = {stride, stride}, none = {0};
  if (is_version_3() && pass == CONV_OUTPUT)
    return DNNL_CALL(error, convolution_forward_primitive_desc_create, out, engine, TRAINING, DIRECT, x, w, NULL, y,
                     steps, none, none, none, attributes);
  if (is_version_3() && pass == CONV_WEIGHTS)
    return DNNL_CALL(error, convolution_backward_weights_primitive_desc_create, out, engine, DIRECT, x, w, NULL, y,
                     steps, none, none, none, forward, attributes);
  if (is_version_3())
    return DNNL_CALL(error, convolution_backward_data_primitive_desc_create, out, engine, DIRECT, x, w, y, steps, none,
                     none, none, forward, attributes);
  int64_t operation[OPERATION_2_BYTES / sizeof(int64_t)];
  if (pass == CONV_OUTPUT)
    TRY(DNNL_CALL(error, convolution_forward_desc_init, operation, TRAINING, DIRECT, x, w, NULL, y, steps, none, none));
  else if (pass == CONV_WEIGHTS)
    TRY(DNNL_CALL(error, convolution_backward_weights_desc_init, operation, DIRECT, x, w, NULL, y, steps, none, none));
  else
    TRY(DNNL_CALL(error, convolution_backward_data_desc_init, operation, DIRECT, x, w, y, steps, none, none));
  return DNNL_CALL(error, primitive_desc_create, out, operation, attributes, engine, forward);
}

static int argument_number(conv_pass pass, size_t which) {
  static const int numbers[CONV_PASSES][ARGUMENTS] = {
      [CONV_OUTPUT] = {ARGUMENT_X, ARGUMENT_W, ARGUMENT_Y, ARGUMENT_SCRATCHPAD},
      [CONV_WEIGHTS] = {ARGUMENT_X, ARGUMENT_W + OF_GRADIENT, ARGUMENT_Y + OF_GRADIENT, ARGUMENT_SCRATCHPAD},
      [CONV_INPUT] = {ARGUMENT_X + OF_GRADIENT, ARGUMENT_W, ARGUMENT_Y + OF_GRADIENT, ARGUMENT_SCRATCHPAD}};
  return numbers[pass][which];
}

static object chosen_layout(const onednn_conv *conv, size_t which) {
  return dnnl.primitive_desc_query_md(conv->descriptions[conv->pass], QUERY_ARGUMENT,
                                      argument_number(conv->pass, which));
}

static levada_status create_seat(const onednn_conv *conv, seat *self, levada_error *error) {
  self->scratchpad = aligned_alloc(64, (dnnl.memory_desc_get_size(chosen_layout(conv, SCRATCHPAD)) / 64 + 1) * 64);
  if (!self->scratchpad) return fail_memory(error, "a convolution");
  for (size_t i = 0; i < ARGUMENTS; i++) {
    self->arguments[i].number = argument_number(conv->pass, i);
    TRY(DNNL_CALL(error, memory_create, &self->arguments[i].memory, chosen_layout(conv, i), engine,
                  i == SCRATCHPAD ? self->scratchpad : NULL));
  }
  return DNNL_CALL(error, stream_create, &self->stream, engine, IN_ORDER);
}

static levada_status build(onednn_conv *conv, const nn_conv_shape *s, levada_error *error) {
  dims sizes[LAYOUTS] = {[X] = {s->batch, s->channels, s->height, s->width},
                         [W] = {s->filters, s->channels, s->kernel_height, s->kernel_width},
                         [Y] = {s->batch, s->filters, nn_conv_down(s), nn_conv_across(s)}};
  for (size_t i = 0; i < LAYOUTS; i++)
    TRY(describe_layout(sizes[i == OPEN_WEIGHTS ? W : i], i == OPEN_WEIGHTS, &conv->layouts[i], error));
  TRY(describe_pass(conv, CONV_OUTPUT, s->stride, error));
  if (conv->pass != CONV_OUTPUT) TRY(describe_pass(conv, conv->pass, s->stride, error));
  TRY(DNNL_CALL(error, primitive_create, &conv->primitive, conv->descriptions[conv->pass]));
  for (size_t i = 0; i < conv->tiles; i++) TRY(create_seat(conv, &conv->seats[i], error));

  object plain = conv->layouts[W], ordered = chosen_layout(conv, W);
  bool outwards = conv->pass == CONV_WEIGHTS;
  conv->weight_floats = dnnl.memory_desc_get_size(ordered) / sizeof(float);
  TRY(DNNL_CALL(error, memory_create, &conv->plain_weights, plain, engine, NULL));
  TRY(DNNL_CALL(error, reorder_primitive_desc_create, &conv->reorder_description, outwards ? ordered : plain, engine,
                outwards ? plain : ordered, engine, NULL));
  return DNNL_CALL(error, primitive_create, &conv->reorder, conv->reorder_description);
}

levada_status onednn_conv_create(const nn_conv_shape *shape, conv_pass pass, size_t tiles, onednn_conv **out_conv,
                                 levada_error *error) {
  onednn_conv *conv = *out_conv = calloc(1, sizeof *conv + tiles * sizeof *conv->seats);
  if (!conv) return fail_memory(error, "a convolution");
  conv->pass = pass;
  conv->tiles = tiles;
  int threads = use_threads(1); // A primitive divides its work when it is made.
  levada_status status = build(conv, shape, error);
  use_threads(threads);
  return status;
}

// The library's destructors all accept null.
void onednn_conv_destroy(onednn_conv *conv) {
  if (!conv) return;
  for (seat *self = conv->seats; self < conv->seats + conv->tiles; self++) {
    for (size_t i = 0; i < ARGUMENTS; i++) dnnl.memory_destroy(self->arguments[i].memory);
    dnnl.stream_destroy(self->stream);
    free(self->scratchpad);
  }
  dnnl.memory_destroy(conv->plain_weights);
  dnnl.primitive_destroy(conv->reorder);
  dnnl.primitive_destroy(conv->primitive);
  dnnl.primitive_desc_destroy(conv->reorder_description);
  for (size_t i = 0; i < CONV_PASSES; i++) dnnl.primitive_desc_destroy(conv->descriptions[i]);
  for (size_t i = 0; i < LAYOUTS; i++)
    if (is_version_3())
      dnnl.memory_desc_destroy(conv->layouts[i]);
    else
      free(conv->layouts[i]);
  free(conv);
}

size_t onednn_weight_floats(const onednn_conv *conv) { return conv->weight_floats; }

// Points the first `placed` arguments at `places`.
static bool execute(object primitive, object stream, const argument *arguments, int count, float *const *places,
                    int placed) {
  int threads = use_threads(1), code = 0;
  for (int i = 0; i < placed; i++) code |= dnnl.memory_set_data_handle(arguments[i].memory, places[i]);
  if (code == 0) code = dnnl.primitive_execute(primitive, stream, count, arguments);
  use_threads(threads);
  return code == 0;
}

bool onednn_reorder(onednn_conv *conv, float *plain, float *ordered) {
  bool outwards = conv->pass == CONV_WEIGHTS;
  const argument arguments[] = {{outwards ? ARGUMENT_Y : ARGUMENT_X, conv->plain_weights},
                                {outwards ? ARGUMENT_X : ARGUMENT_Y, conv->seats->arguments[W].memory}};
  return execute(conv->reorder, conv->seats->stream, arguments, 2, (float *[]){plain, ordered}, 2);
}

bool onednn_convolve(onednn_conv *conv, size_t tile, float *x, float *ordered, float *y) {
  const seat *self = &conv->seats[tile];
  return execute(conv->primitive, self->stream, self->arguments, ARGUMENTS, (float *[]){x, ordered, y}, SCRATCHPAD);
}
