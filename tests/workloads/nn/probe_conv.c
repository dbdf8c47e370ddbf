// Runs one layer forward and backward: probe_conv DEVICE FROM TO BATCH HEIGHT WIDTH CHANNELS FILTERS KERNEL_HEIGHT
// KERNEL_WIDTH STRIDE ACTIVATION, and then perhaps more from FROM on. Prints what computed each. The variable TF32
// allows that precision.
//
// FROM is a safetensors file of the operands and the output's gradient, and TO gets the output and their gradients.
#include "engine/base/error.h"
#include "engine/base/tensors.h"
#include "engine/device/device.h"
#include "workloads/nn/conv/conv.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OPERANDS = 4, OUTPUT = 3, WORDS = 11 };

static const char *const names[OPERANDS] = {"input", "weights", "biases", "output"};

typedef struct trial {
  levada_tensors *given, *found;
  levada_buffer *values[OPERANDS], *gradients[OPERANDS];
  nn_conv *conv;
} trial;

static nn_conv_arrays arrays_of(levada_buffer *const *buffers) {
  return (nn_conv_arrays){nn_array_in(buffers[0], 0), nn_array_in(buffers[1], 0), nn_array_in(buffers[2], 0),
                          nn_array_in(buffers[3], 0)};
}

// What is to be written starts as NaN.
static levada_status fill(trial *self, levada_device *device, size_t i, void **out_found, levada_error *error) {
  const tensor *item = tensors_find(self->given, names[i]);
  TRY(levada_tensors_add(self->found, names[i], &item->shape, out_found, error));
  memset(*out_found, 0xFF, item->size_bytes);
  TRY(levada_buffer_create(device, item->size_bytes, &self->values[i], error));
  TRY(levada_buffer_create(device, item->size_bytes, &self->gradients[i], error));
  TRY(levada_memory_write((levada_memory){self->values[i]}, i == OUTPUT ? *out_found : item->data, item->size_bytes,
                          error));
  return levada_memory_write((levada_memory){self->gradients[i]}, i == OUTPUT ? item->data : *out_found,
                             item->size_bytes, error);
}

static levada_status run(trial *self, levada_device *device, char **words, levada_error *error) {
  size_t n[WORDS];
  for (size_t i = 2; i < WORDS; i++) n[i] = strtoul(words[i], NULL, 10);
  nn_conv_shape shape = {n[2], n[3], n[4], n[5], n[6], n[7], n[8], n[9], (nn_activation)n[10]};
  TRY(nn_conv_create(&shape,
                     &(nn_conv_options){device, .tf32 = getenv("TF32") != NULL, .learns = true, .passes_back = true},
                     &self->conv, error));
  TRY(levada_tensors_read(words[0], &self->given, error));
  TRY(levada_tensors_create(&self->found, error));
  void *found[OPERANDS];
  for (size_t i = 0; i < OPERANDS; i++) TRY(fill(self, device, i, &found[i], error));
  nn_conv_arrays values = arrays_of(self->values), gradients = arrays_of(self->gradients);
  TRY(nn_conv_forward(self->conv, &values, error));
  TRY(nn_conv_backward(self->conv, &values, &gradients, error));
  for (size_t i = 0; i < OPERANDS; i++)
    TRY(levada_memory_read(found[i], (levada_memory){i == OUTPUT ? self->values[i] : self->gradients[i]},
                           tensors_find(self->found, names[i])->size_bytes, error));
  puts(nn_conv_method(self->conv));
  return levada_tensors_write(self->found, words[1], error);
}

int main(int count, char **arguments) {
  if (count < 2) return 2;
  levada_error error;
  device_address address;
  levada_device *device = NULL;
  bool failed = device_parse(arguments[1], &address, &error) || device_open(address, &device, &error);
  for (int first = 2; !failed && first + WORDS <= count; first += WORDS) {
    trial self = {0};
    failed = run(&self, device, arguments + first, &error) != LEVADA_OK;
    nn_conv_destroy(self.conv);
    for (size_t i = 0; i < OPERANDS; i++)
      levada_buffer_destroy(self.values[i]), levada_buffer_destroy(self.gradients[i]);
    levada_tensors_destroy(self.given);
    levada_tensors_destroy(self.found);
  }
  if (failed) fprintf(stderr, "%s\n", error.message);
  device_close(device);
  return failed;
}
