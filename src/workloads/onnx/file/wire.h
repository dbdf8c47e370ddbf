// A file with one protocol buffer. Its tensors' data stays on the disk until it is asked for.
#ifndef LEVADA_ONNX_FILE_WIRE_H
#define LEVADA_ONNX_FILE_WIRE_H

#include <levada/status.h>
#include <onnx.pb-c.h>

typedef struct onnx_file {
  char *path;
  int descriptor;
  ProtobufCMessage *message;
} onnx_file;

// What every `raw_data` of the message holds in place of its data, unaligned. Packed `float_data` goes the same way.
typedef struct onnx_extent {
  uint64_t offset, size_bytes;
  uint64_t floats; // It was `float_data`.
} onnx_extent;

// Call `onnx_file_deinit` also after a failure.
levada_status onnx_file_init(onnx_file *file, const char *path, const ProtobufCMessageDescriptor *type,
                             levada_error *error);
void onnx_file_deinit(onnx_file *file);

// Opens a regular file without waiting on a pipe. The caller closes a descriptor that is not negative.
levada_status onnx_open_regular(const char *path, int *out_descriptor, uint64_t *out_bytes, levada_error *error);

#endif
