// Fires a user's kernel: as compiled C on the CPU's cores, or inside item_frame.cl on a device.
#include "engine/base/error.h"
#include "engine/device/features.h"
#include "engine/graph/graph.h"
#include "workloads/graphs/kernel.h"

#include <stdlib.h>

static levada_status create_on_host(levada_actor *actor, void **out_state, levada_error *error) {
  kernel_actor *self = *out_state = (kernel_actor *)actor->type;
  return self->native.function ? LEVADA_OK : native_load(&self->native, self->for_host.data, "levada_frame", error);
}

static void run_chunk(void *context, size_t index) {
  const levada_firing *firing = context;
  const kernel_actor *self = firing->state;
  void (*frame)(void *const *items, size_t count) = NULL, *items[ITEM_MOST_PORTS];
  *(void **)&frame = self->native.function;
  size_t count = 0;
  if (item_actor_open(firing, index, items, &count, NULL) == LEVADA_OK) frame(items, count);
}

// A tile cannot fail, so the chunks are checked first.
static levada_outcome fire_on_host(levada_firing *firing) {
  void *items[ITEM_MOST_PORTS];
  size_t count = 0;
  for (size_t index = 0; index < firing->count; index++)
    if (item_actor_open(firing, index, items, &count, firing->error) != LEVADA_OK) return LEVADA_ERROR;
  levada_actor_parallel(firing->actor, firing->count, run_chunk, firing);
  return LEVADA_FIRED;
}

const levada_variant kernel_on_host = {sizeof kernel_on_host, fire_on_host, create_on_host};

typedef struct on_device {
  const item_actor *base;
  levada_program *program;
  levada_kernel *frame;
  levada_buffer *faults;
} on_device;

typedef uint32_t fault_table[ITEM_MOST_PORTS][2];

static levada_status create_on_device(levada_actor *actor, void **out_state, levada_error *error) {
  const kernel_actor *kernel = (const kernel_actor *)actor->type;
  on_device *self = *out_state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, actor->name);
  self->base = &kernel->base;
  levada_device *device = levada_actor_device(actor);
  TRY(device_program_create_inexact(device, (const char *[]){kernel->for_device.data, NULL}, &self->program, error));
  TRY(levada_program_kernel(self->program, "levada_frame", &self->frame, error));
  return levada_buffer_create(device, sizeof(fault_table), &self->faults, error);
}

static void destroy_on_device(void *state) {
  on_device *self = state;
  if (!self) return;
  levada_buffer_destroy(self->faults);
  levada_program_destroy(self->program);
  free(self);
}

static levada_outcome fire_on_device(levada_firing *firing) {
  const on_device *self = firing->state;
  uint64_t token_bytes[ITEM_MOST_PORTS];
  levada_argument arguments[2 * ITEM_MOST_PORTS + 1];
  size_t count = 0;
  for (size_t p = 0; p < self->base->port_count; p++) {
    token_bytes[p] = firing->actor->ports[p].token_bytes;
    arguments[count++] = (levada_argument){firing->ports[p].memory};
    arguments[count++] = (levada_argument){.value = &token_bytes[p], sizeof *token_bytes};
  }
  arguments[count++] = (levada_argument){{self->faults}};
  levada_status status =
      levada_kernel_launch(self->frame, firing->count, KERNEL_THREADS, arguments, count, firing->error);
  return status == LEVADA_OK ? LEVADA_FIRED : LEVADA_ERROR;
}

static levada_status check_on_device(void *state, levada_error *error) {
  const on_device *self = state;
  const item *items = self->base->items;
  fault_table faults;
  TRY(levada_memory_read(faults, (levada_memory){self->faults}, sizeof faults, error));
  for (size_t p = 0; p < self->base->port_count; p++) {
    if (faults[p][0]) return item_refuse_cut(&items[p], error);
    if (faults[p][1]) return item_refuse_uneven(&items[0], &items[p], error);
  }
  return LEVADA_OK;
}

const levada_variant kernel_on_device = {sizeof kernel_on_device, fire_on_device, create_on_device, destroy_on_device,
                                         .check = check_on_device};

void kernel_set_type(kernel_actor *self, const char *name) {
  self->table[0] = (levada_setting){"code", self->hash};
  self->base.type = (levada_actor_type){sizeof(levada_actor_type),
                                        name,
                                        .ports = self->base.ports,
                                        self->table,
                                        LEVADA_TEAM | LEVADA_DENORMALS,
                                        &kernel_on_host,
                                        &kernel_on_device,
                                        &kernel_on_device,
                                        item_describe};
}
