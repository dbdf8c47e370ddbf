// What a back end supplies. The core allocates every object below and checks arguments, ranges and recording state
// before it calls a slot. A back end keeps its own state in `native`. Its destructors also get half-built objects.
#ifndef LEVADA_DEVICE_BACKEND_H
#define LEVADA_DEVICE_BACKEND_H

#include "engine/device/device.h"
#include "engine/device/loop.h"

#include <stdatomic.h>

enum { MAX_ARGUMENTS = 64, BUFFER_ALIGNMENT = 64 };

// How long a wait spins before it sleeps. Waking costs tens of microseconds, which a shorter wait would notice.
enum { SPIN_NS = 500000 };

typedef struct device_ops device_ops;

struct levada_device {
  const device_ops *ops;
  device_info info;
  atomic_size_t references;    // The opener's, and one for each object made here, so that they may go in any order.
  device_recording *recording; // Between `begin` and `end`.
  feature_set switched_off;
  void *native;
};

struct levada_buffer {
  levada_device *device;
  size_t size_bytes;
  bool mapped;
  bool adopted; // It is mapped, and `host` is set before `allocate`.
  void *host;
  void *native;
};

struct levada_kernel {
  levada_program *program;
  levada_kernel *next;
  char *name;
  size_t block_threads; // The most that this kernel can run with.
  size_t extra_shared_bytes;
  void *native;
};

struct levada_program {
  levada_device *device;
  levada_kernel *kernels;
  bool fast_math;
  size_t extra_shared_bytes; // The most of any kernel.
  void *native;
};

struct device_event {
  levada_device *device;
  bool timed;
  atomic_bool marked;
  _Atomic uint64_t time_ns; // Only for a back end without events of its own.
  void *native;
};

struct device_recording {
  levada_device *device;
  struct recorded_step *first, *last; // Only for a back end without recording of its own.
  void *native;
};

struct device_loop {
  levada_device *device;
  levada_memory condition;
  levada_buffer *word;   // Mapped: a `loop_words`.
  device_recording *lap; // Only for a loop that the host drives.
  // Only for one that the device drives: two 64-bit words. Unless the first is 0, the loop also ends after so many
  // nanoseconds, and then clears both.
  levada_buffer *spell;
  void *native;
};

struct device_product {
  levada_device *device;
  device_product_shape shape;
  levada_program *program; // These two only for product.cl.
  levada_kernel *kernel;
  void *native;
};

typedef struct device_launch {
  levada_kernel *kernel;
  size_t blocks, threads;
  const levada_argument *arguments;
  size_t argument_count;
  bool early;     // See device_launch_early. A back end may ignore it.
  void *prepared; // When set, it stands for the arguments.
} device_launch;

// An operand of a product, as it is stored.
typedef struct product_extent {
  const char *name;
  size_t rows, columns, stride;
  bool bf16;
} product_extent;

static inline size_t product_element_bytes(product_extent matrix) { return matrix.bf16 ? 2 : sizeof(float); }

product_extent product_extent_a(const device_product_shape *s);
product_extent product_extent_b(const device_product_shape *s);
product_extent product_extent_c(const device_product_shape *s);
product_extent product_extent_bias(const device_product_shape *s);

typedef struct device_operands {
  levada_memory a, b, bias, c;
} device_operands;

typedef struct kernel_ops {
  // `source` lacks the prelude.
  levada_status (*build)(levada_program *program, const char *source, levada_error *error);
  // Also releases the program's kernels.
  void (*release)(levada_program *program);
  levada_status (*find)(levada_kernel *kernel, levada_error *error);
  levada_status (*launch)(const device_launch *launch, levada_error *error);
  // For a back end without recordings: does all that can be done before a launch, and sets its `prepared`.
  levada_status (*prepare)(device_launch *launch, levada_error *error);
  void (*release_prepared)(void *prepared);
  // For a back end that has devices with `pipelines`. Names the kernel when it fails.
  levada_status (*launch_together)(const device_launch *stages, size_t count, levada_error *error);
} kernel_ops;

typedef struct event_ops {
  levada_status (*create)(device_event *event, levada_error *error);
  void (*release)(device_event *event);
  levada_status (*mark)(device_event *event, levada_error *error);
  levada_status (*wait)(device_event *event, levada_error *error);
  levada_status (*passed)(device_event *event, bool *out_passed, levada_error *error);
  levada_status (*follow)(levada_device *device, device_event *event, levada_error *error);
  levada_status (*elapsed)(device_event *from, device_event *to, uint64_t *out_ns, levada_error *error);
} event_ops;

typedef struct recording_ops {
  levada_status (*begin)(levada_device *device, levada_error *error);
  levada_status (*end)(device_recording *recording, levada_error *error);
  levada_status (*replay)(device_recording *recording, levada_error *error);
  void (*release)(device_recording *recording);
} recording_ops;

typedef struct loop_ops {
  // Starts to capture the lap, as a recording would. If it leaves `native` null, the host drives the loop after all.
  levada_status (*begin)(device_loop *loop, levada_error *error);
  levada_status (*end)(device_loop *loop, levada_error *error);
  levada_status (*run)(device_loop *loop, levada_error *error);
  void (*release)(device_loop *loop);
} loop_ops;

typedef struct product_ops {
  // Leaves `native` null when the library is absent or lacks the shape, and the core then runs product.cl.
  levada_status (*create)(device_product *product, levada_error *error);
  void (*release)(device_product *product);
  levada_status (*run)(device_product *product, const device_operands *operands, levada_error *error);
} product_ops;

struct device_ops {
  // Loads the driver, and fails with the cause when there is none.
  levada_status (*count)(unsigned *out_count, levada_error *error);
  // Optional. After `count` has failed: whether there is a driver, and so something is wrong.
  bool (*broken)(void);
  // Fills in all but `address`, which is in range, and `id`. Opens no context.
  levada_status (*describe)(device_info *info, levada_error *error);
  // Null, like `close`, `write`, `read` and `wait`, where the host does the work itself.
  levada_status (*open)(levada_device *device, levada_error *error);
  void (*close)(levada_device *device);
  // The zeros are in place on return, since another queue may be the first to use the buffer.
  levada_status (*allocate)(levada_buffer *buffer, levada_error *error);
  void (*release)(levada_buffer *buffer);
  // These two are done on return, and never get a buffer that the host can reach.
  levada_status (*write)(levada_memory to, const void *from, size_t size_bytes, levada_error *error);
  levada_status (*read)(void *to, levada_memory from, size_t size_bytes, levada_error *error);
  levada_status (*copy)(levada_device *device, levada_memory to, levada_memory from, size_t size_bytes,
                        levada_error *error);
  // Optional, for when exactly one side is mapped. When null, the core copies row by row, or the gaps too.
  levada_status (*copy_rows)(levada_device *device, levada_memory to, levada_memory from, device_rows rows,
                             levada_error *error);
  levada_status (*wait)(levada_device *device, levada_error *error);

  const kernel_ops *kernels;       // When null, programs are refused.
  const event_ops *events;         // When null, all work is done on return, and an event is a reading of the clock.
  const recording_ops *recordings; // When null, the core keeps a list of prepared launches and copies.
  const product_ops *products;     // When null, the core runs product.cl.
  const loop_ops *loops;           // Only for a device with FEATURE_DEVICE_LAUNCH.
};

extern const device_ops cpu_device_ops, cuda_device_ops, opencl_device_ops, draft_device_ops;

// Whether this thread has begun a draft (fpga/draft.h) at that address.
bool draft_stands_for(device_address address);

// For `find`, when the program has no kernel of that name.
levada_status kernel_fail_missing(const levada_kernel *kernel, levada_error *error);

// For the files of the core. device_close drops a reference.
levada_device *device_retain(levada_device *device);
// Refuses `action` while `device` is recording.
levada_status device_check_running(const levada_device *device, const char *action, levada_error *error);
// Refuses `memory` unless it has `size_bytes` and belongs to a queue of the same device.
levada_status device_check_memory(const levada_device *device, levada_memory memory, size_t size_bytes,
                                  const char *role, levada_error *error);
// Names `kernel` in the message when `status` is a failure.
levada_status kernel_explain(const levada_kernel *kernel, levada_status status, levada_error *error);
bool device_same(const levada_device *a, const levada_device *b);

// True while the core, and not the back end, is recording.
static inline bool recording_is_listed(const levada_device *device) {
  return device->recording && !device->ops->recordings;
}
// One launch, or with `together` the stages of a pipeline.
levada_status recording_add_launches(device_recording *recording, const device_launch *launches, size_t count,
                                     bool together, levada_error *error);
levada_status recording_add_copy(device_recording *recording, levada_memory to, levada_memory from, size_t size_bytes,
                                 levada_error *error);

static inline bool buffer_in_reach(const levada_buffer *buffer) {
  return !buffer->mapped || buffer->device->info.reach >= (buffer->adopted ? REACH_ADOPTED : REACH_MAPPED);
}

static inline char *memory_host(levada_memory memory) { return (char *)memory.buffer->host + memory.offset_bytes; }

#endif
