#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/device.h"
#include "workloads/nn/conv/method.h"

#include <stdlib.h>

enum { MOST_FLOATS = 1 << 30 }; // Kernels and cuDNN count in 32 bits.

bool nn_is_on_host(const levada_device *device) { return device_describe(device)->address.backend == DEVICE_CPU; }

void nn_share_out(levada_actor *team, size_t tiles, levada_task *task, void *context) {
  if (team && tiles > 1)
    levada_actor_parallel(team, tiles, task, context);
  else
    for (size_t i = 0; i < tiles; i++) task(context, i);
}

static levada_status check_shape(const nn_conv_shape *s, levada_error *error) {
  if (!s->stride || !nn_conv_depth(s) || !s->filters || !nn_conv_pixels(s))
    return levada_fail(error, LEVADA_INVALID,
                       "a convolution of %zu pictures of %zu x %zu by %zu kernels of %zu x %zu has no output", s->batch,
                       s->height, s->width, s->filters, s->kernel_height, s->kernel_width);
  size_t patches = nn_conv_pixels(s) * size_max(nn_conv_depth(s), s->filters);
  if (size_max(size_max(patches, nn_conv_inputs(s)), s->filters * nn_conv_depth(s)) <= MOST_FLOATS) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "a layer of %zu filters on %zu pictures of %zu x %zu x %zu works on more than 2^30 floats: use a "
                     "smaller batch or smaller pictures",
                     s->filters, s->batch, s->channels, s->height, s->width);
}

levada_status nn_conv_create(const nn_conv_shape *shape, const nn_conv_options *options, nn_conv **out_conv,
                             levada_error *error) {
  *out_conv = NULL;
  TRY(check_shape(shape, error));
  nn_conv *conv = malloc(sizeof *conv);
  if (!conv) return fail_memory(error, "a convolution");
  *conv = (nn_conv){*shape, *options,
                    .dense = shape->kernel_height == shape->height && shape->kernel_width == shape->width};
  if (conv->dense)
    conv->shape = (nn_conv_shape){shape->batch, 1, 1, nn_conv_depth(shape), shape->filters, 1, 1, 1, shape->activation};
  conv->passes = !options->learns ? CONV_WEIGHTS : options->passes_back ? CONV_PASSES : CONV_INPUT;
  conv->method = nn_is_on_host(options->device) ? &conv_on_cpu : &conv_on_gpu;
  levada_status status = conv->method->create(conv, error);
  if (status == LEVADA_OK)
    *out_conv = conv;
  else
    nn_conv_destroy(conv);
  return status;
}

void nn_conv_destroy(nn_conv *conv) {
  if (conv && conv->state) conv->method->destroy(conv->state);
  free(conv);
}

const char *nn_conv_method(const nn_conv *conv) { return conv->library ? conv->library : "Levada"; }

levada_status nn_conv_forward(nn_conv *conv, const nn_conv_arrays *values, levada_error *error) {
  return conv->method->forward(conv, values, error);
}

levada_status nn_conv_backward(nn_conv *conv, const nn_conv_arrays *values, const nn_conv_arrays *gradients,
                               levada_error *error) {
  return conv->method->backward(conv, values, gradients, error);
}

const char *conv_library_choice(const char *name) {
  const char *choice = secure_getenv(name);
  return choice && *choice ? choice : NULL;
}
