// The engine's side of a device, beyond <levada/device.h>. An open device is one in-order queue; open it again for a
// second queue. Buffers and events may be used on any queue of the same device. One thread at a time uses a queue.
// Kernels, products, recordings, and the host's reads and writes of a buffer, use the queue that made them. A queue
// lasts until it is closed and all that it made is destroyed.
#ifndef LEVADA_DEVICE_DEVICE_H
#define LEVADA_DEVICE_DEVICE_H

#include "engine/device/features.h"

typedef enum device_backend { DEVICE_CPU, DEVICE_CUDA, DEVICE_OPENCL } device_backend;

typedef struct device_address {
  device_backend backend;
  unsigned index;
} device_address;

// Reads "cpu", "cuda[:N]" or "opencl[:N]". Loads no driver.
levada_status device_parse(const char *id, device_address *out_address, levada_error *error);

// The host memory that a device's kernels may take as an argument.
typedef enum device_reach {
  REACH_NONE,
  REACH_MAPPED,  // That of device_mapped_create,
  REACH_ADOPTED, // and that of device_adopt too.
} device_reach;

enum { DEVICE_ID_BYTES = 24 };
void device_format(device_address address, char out_id[static DEVICE_ID_BYTES]);

typedef struct device_info {
  device_address address;
  char id[DEVICE_ID_BYTES]; // "cpu", "cuda:0", "opencl:1"
  char name[128];
  char driver[64];       // Its version.
  const char *kind;      // "cpu", "gpu" or "fpga"
  uint64_t memory_bytes; // The CPU's respects the cgroup's limit.
  size_t units;          // Usable cores, or multiprocessors.
  size_t block_threads;  // The most threads in a block; 0 on the CPU.
  size_t shared_bytes;   // The most that a kernel may declare with LEVADA_SHARED; 0 on the CPU.
  bool clusters; // Blocks of a cluster can write to each other's shared memory, as on sm_90. Known once it is open.
  size_t extended_shared_bytes; // See device_extend_shared. 0 without clusters.
  device_reach reach;
  feature_set features;
  bool doubles;   // Its kernels may use `double`.
  bool pipelines; // It is an FPGA of Intel's, and runs those of pipeline.h. All such devices have the same limits.
  bool emulated;  // It only imitates an FPGA, so its times say nothing.
} device_info;

// These two load the driver, and open nothing. A driver that is not installed has no devices; one that is installed and
// does not work is a failure.
levada_status device_count(device_backend backend, unsigned *out_count, levada_error *error);
levada_status device_find(device_address address, device_info *out_info, levada_error *error);

// A missing device is LEVADA_DEVICE, with the cause. Opening the CPU loads no driver and takes microseconds.
levada_status device_open(device_address address, levada_device **out_device, levada_error *error);
void device_close(levada_device *device);
const device_info *device_describe(const levada_device *device);

// Page-locked host memory: levada_buffer_data gives its address, copies to and from it do not block the host, and
// kernels may take it if the device's `reach` says so. What the host wrote is seen by work queued later; what the
// device wrote is seen once an event after it is known to have passed. Zeroed.
levada_status device_mapped_create(levada_device *device, size_t size_bytes, levada_buffer **out_buffer,
                                   levada_error *error);

// Makes a mapped buffer of whole pages of the caller's, which must outlive it. What they held may be lost. A device
// adopts a page only once. If several devices adopt it, none may use it after the first of their buffers is destroyed.
levada_status device_adopt(levada_device *device, void *pages, size_t size_bytes, levada_buffer **out_buffer,
                           levada_error *error);

// Writes generated code to the folder that LEVADA_DUMP_KERNELS names, if it names one.
levada_status device_dump_source(const char *source, const char *suffix, levada_error *error);

// Queues a copy between regions that do not overlap, each in a plain or mapped buffer of `device`.
levada_status device_copy(levada_device *device, levada_memory to, levada_memory from, size_t size_bytes,
                          levada_error *error);

typedef struct device_rows {
  size_t count, width_bytes, pitch_bytes; // The pitch is from one row's start to the next, on both sides.
} device_rows;

// Less than this between two rows crosses a bus sooner than another copy could start.
enum { DEVICE_SMALL_GAP_BYTES = 96 << 10 };

// As device_copy, for rows in two buffers. What lies between the rows may be copied too.
levada_status device_copy_rows(levada_device *device, levada_memory to, levada_memory from, device_rows rows,
                               levada_error *error);

// As levada_kernel_launch, but where the device can, the kernel starts as soon as every block of the kernel before it
// has run `griddepcontrol.launch_dependents`. Its threads must run `griddepcontrol.wait` before they touch anything
// that the earlier kernel does. Other devices than CUDA's sm_90 and later launch it as usual.
levada_status device_launch_early(levada_kernel *kernel, size_t blocks, size_t threads,
                                  const levada_argument *arguments, size_t argument_count, levada_error *error);

// Gives each block of a kernel an `extern __shared__` array. With what the kernel declares, that may take the device's
// `extended_shared_bytes`.
void device_extend_shared(levada_kernel *kernel, size_t size_bytes);

// Returns when all queued work is done. Waits spin briefly and then sleep.
levada_status device_wait(levada_device *device, levada_error *error);

// An event marks a point in a queue, and may be marked again. Waiting for one that was never marked returns at once.
typedef struct device_event device_event;
levada_status device_event_create(levada_device *device, bool timed, device_event **out_event, levada_error *error);
void device_event_destroy(device_event *event);
levada_status device_event_mark(device_event *event, levada_error *error);
levada_status device_event_wait(device_event *event, levada_error *error);
// Whether a wait would return at once.
levada_status device_event_passed(device_event *event, bool *out_passed, levada_error *error);
// Later work on `device` starts after `event`, which belongs to another queue of the same device.
levada_status device_follow(levada_device *device, device_event *event, levada_error *error);
// Between two timed events that were waited for.
levada_status device_event_elapsed(device_event *from, device_event *to, uint64_t *out_ns, levada_error *error);

// Between `begin` and `end`, launches, copies and products are recorded and not run. Call `end` also after a failure.
// Meanwhile the queue refuses to wait, to mark or follow events, and to create buffers, programs or products.
typedef struct device_recording device_recording;
levada_status device_record_begin(levada_device *device, levada_error *error);
levada_status device_record_end(levada_device *device, device_recording **out_recording, levada_error *error);
levada_status device_replay(device_recording *recording, levada_error *error);
void device_recording_destroy(device_recording *recording);

// A large matrix product on an accelerator, with float32 sums: row-major C[rows][columns] = op(A)[rows][depth] times
// op(B)[depth][columns], then the epilogue. It uses the vendor's library where there is one, and a plain tiled kernel
// elsewhere. The same shape on the same device always gives the same bits.
typedef enum device_epilogue { EPILOGUE_NONE, EPILOGUE_BIAS, EPILOGUE_BIAS_RELU } device_epilogue;

typedef struct device_product_shape {
  size_t rows, columns, depth;
  size_t a_stride, b_stride, c_stride; // Elements between rows, as stored.
  bool transpose_a, transpose_b;       // A is stored [depth][rows]; B is stored [columns][depth].
  bool tf32;                           // The operands may be rounded to TF32.
  device_epilogue epilogue;            // The bias is [columns].
  size_t alignment_bytes;              // A power of two, at least 4, that divides the offset of every operand.
  size_t stack;                        // So many products, whose As, Bs and Cs each lie back to back; 0 means 1.
  // Elements are float32, unless these make them bf16. A library is fastest when rows are multiples of 16 bytes apart.
  bool bf16_factors; // A and B.
  bool bf16_result;  // C, which is rounded to nearest even, and the bias. Needs `bf16_factors`.
} device_product_shape;

typedef struct device_product device_product;
levada_status device_product_create(levada_device *device, const device_product_shape *shape,
                                    device_product **out_product, levada_error *error);
void device_product_destroy(device_product *product);
levada_status device_product_run(device_product *product, levada_memory a, levada_memory b, levada_memory bias,
                                 levada_memory c, levada_error *error);

#endif
