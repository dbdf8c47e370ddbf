// A group on an accelerator: a thread for each slice of a batch, and one thread for the firings between batches.
#include "workloads/cal/run/group.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"

#include <stdlib.h>

enum {
  BLOCK_THREADS = 128,
  SCAN_THREADS = 256,
  MOST_SCANNED = 1 << 16,
  SCRATCH_TOKENS = 1 << 20,
  ENOUGH_THREADS = 1 << 15
};

typedef struct on_device {
  cal_runner runner;
  levada_program *program;
  levada_kernel *resume, *slice, *scan, *compact;
  levada_buffer *state, *next, *report, *counts;
  levada_buffer *scratch[CAL_MOST_GROUP_PORTS]; // Of each output that is compacted.
} on_device;

#define VALUE(variable) ((levada_argument){.value = &(variable), .value_bytes = sizeof(variable)})

static levada_memory next_of(const on_device *self, const levada_firing *firing, size_t port) {
  levada_memory memory = firing->ports[port].memory;
  memory.offset_bytes += firing->ports[port].moved * cal_bytes(self->runner.node->group->ports[port].container);
  return memory;
}

// Uploads the report, and gives the arguments that both kernels start with.
static levada_status prepare(const on_device *self, const levada_firing *firing, const long long *report,
                             levada_argument *arguments) {
  size_t ports = self->runner.node->port_count;
  arguments[0] = (levada_argument){{self->state}};
  arguments[1] = (levada_argument){{self->report}};
  for (size_t p = 0; p < ports; p++) arguments[2 + p] = (levada_argument){next_of(self, firing, p)};
  return levada_memory_write((levada_memory){self->report}, report, (CAL_REPORT_PORTS + ports) * sizeof *report,
                             firing->error);
}

static levada_status read_report(const on_device *self, long long *report, levada_error *error) {
  return levada_memory_read(report, (levada_memory){self->report},
                            (CAL_REPORT_PORTS + self->runner.node->port_count) * sizeof *report, error);
}

static levada_status resume(cal_runner *runner, const levada_firing *firing, long long *report) {
  const on_device *self = (on_device *)runner;
  levada_argument arguments[2 + CAL_MOST_GROUP_PORTS];
  TRY(prepare(self, firing, report, arguments));
  TRY(levada_kernel_launch(self->resume, 1, 1, arguments, 2 + runner->node->port_count, firing->error));
  return read_report(self, report, firing->error);
}

static levada_status compact(const on_device *self, const levada_firing *firing, int threads, int each) {
  const cal_group *group = self->runner.node->group;
  levada_argument scanned[] = {
      {{self->counts}}, {{self->report, (CAL_REPORT_PORTS + group->input_count) * sizeof(long long)}}, VALUE(threads)};
  TRY(levada_kernel_launch(self->scan, group->port_count - group->input_count, SCAN_THREADS, scanned, COUNT_OF(scanned),
                           firing->error));
  for (size_t p = group->input_count; p < group->port_count; p++) {
    int stride = each * (int)group->ports[p].tokens, token_bytes = (int)cal_bytes(group->ports[p].container);
    levada_argument moved[] = {{{self->counts, (p - group->input_count) * ((size_t)threads + 1) * sizeof(int)}},
                               {{self->scratch[p]}},
                               {next_of(self, firing, p)},
                               VALUE(threads),
                               VALUE(stride),
                               VALUE(token_bytes)};
    TRY(levada_kernel_launch(self->compact, divide_up((size_t)threads * (size_t)stride, SCAN_THREADS), SCAN_THREADS,
                             moved, COUNT_OF(moved), firing->error));
  }
  return LEVADA_OK;
}

// Long slices waste less on warming up and on copying the state, but leave fewer threads.
static size_t slice_length(const cal_group *group, size_t iterations) {
  size_t each = size_max(size_min(4 * group->warm_up, iterations / ENOUGH_THREADS), group->warm_up / 2);
  return size_max(each, group->varies ? divide_up(iterations, MOST_SCANNED) : 1);
}

static levada_status batch(cal_runner *runner, const levada_firing *firing, size_t *iterations, long long *report) {
  on_device *self = (on_device *)runner;
  const cal_group *group = runner->node->group;
  levada_argument arguments[7 + CAL_MOST_GROUP_PORTS];
  TRY(prepare(self, firing, report, arguments));
  for (size_t p = group->input_count; group->varies && p < group->port_count; p++) {
    *iterations = size_min(*iterations, SCRATCH_TOKENS / size_max(group->ports[p].tokens, 1));
    arguments[2 + p] = (levada_argument){{self->scratch[p]}};
  }
  int count = (int)*iterations, each = (int)slice_length(group, *iterations), threads = (count + each - 1) / each;
  const levada_argument rest[] = {{{self->next}}, {{self->counts}}, VALUE(count), VALUE(each), VALUE(threads)};
  for (size_t i = 0; i < COUNT_OF(rest); i++) arguments[2 + group->port_count + i] = rest[i];
  TRY(levada_kernel_launch(self->slice, divide_up((size_t)threads, BLOCK_THREADS), BLOCK_THREADS, arguments,
                           7 + group->port_count, firing->error));
  if (group->varies) TRY(compact(self, firing, threads, each));
  TRY(read_report(self, report, firing->error));
  if (report[CAL_REPORT_SITE]) return LEVADA_OK;
  levada_buffer *old = self->state;
  self->state = self->next;
  self->next = old;
  return LEVADA_OK;
}

static levada_status build(on_device *self, levada_device *device, levada_error *error) {
  char *source = cal_code_for_device(self->runner.node);
  levada_status status = source ? levada_program_create(device, (const char *[]){source, NULL}, &self->program, error)
                                : fail_memory(error, "a kernel");
  free(source);
  TRY(status);
  TRY(levada_program_kernel(self->program, "resume", &self->resume, error));
  TRY(levada_program_kernel(self->program, "slice", &self->slice, error));
  if (!self->runner.node->group->varies) return LEVADA_OK;
  TRY(levada_program_kernel(self->program, "scan", &self->scan, error));
  return levada_program_kernel(self->program, "compact", &self->compact, error);
}

static levada_status allocate(on_device *self, levada_device *device, const void *first, levada_error *error) {
  const cal_group *group = self->runner.node->group;
  size_t state_bytes = self->runner.node->entry->state_bytes, rows = group->port_count - group->input_count;
  TRY(levada_buffer_create(device, state_bytes, &self->state, error));
  TRY(levada_buffer_create(device, state_bytes, &self->next, error));
  TRY(levada_buffer_create(device, CAL_REPORT_CELLS * sizeof(long long), &self->report, error));
  TRY(levada_buffer_create(device, (group->varies ? rows * (MOST_SCANNED + 1) : 1) * sizeof(int), &self->counts,
                           error));
  for (size_t p = group->input_count; group->varies && p < group->port_count; p++)
    TRY(levada_buffer_create(device, SCRATCH_TOKENS * cal_bytes(group->ports[p].container), &self->scratch[p], error));
  return levada_memory_write((levada_memory){self->state}, first, state_bytes, error);
}

static levada_status create(levada_actor *actor, void **out_state, levada_error *error) {
  on_device *self = *out_state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "an actor");
  self->runner = (cal_runner){.resume = resume, batch};
  void *first = NULL;
  levada_status status = cal_runner_open(&self->runner, actor, &first, error);
  if (status == LEVADA_OK) status = allocate(self, levada_actor_device(actor), first, error);
  free(first);
  return status == LEVADA_OK ? build(self, levada_actor_device(actor), error) : status;
}

static void destroy(void *state) {
  on_device *self = state;
  if (!self) return;
  cal_node_close(self->runner.node);
  levada_buffer *buffers[] = {self->state, self->next, self->report, self->counts};
  for (size_t i = 0; i < COUNT_OF(buffers); i++) levada_buffer_destroy(buffers[i]);
  for (size_t p = 0; p < COUNT_OF(self->scratch); p++) levada_buffer_destroy(self->scratch[p]);
  levada_program_destroy(self->program);
  free(self);
}

static levada_status save(void *state, levada_tensors *tensors, levada_error *error) {
  const on_device *self = state;
  void *data = NULL;
  TRY(cal_runner_save(&self->runner, tensors, &data, error));
  return levada_memory_read(data, (levada_memory){self->state}, self->runner.node->entry->state_bytes, error);
}

static levada_status load(void *state, const levada_tensors *tensors, levada_error *error) {
  on_device *self = state;
  const void *data = NULL;
  TRY(cal_runner_load(&self->runner, tensors, &data, error));
  return levada_memory_write((levada_memory){self->state}, data, self->runner.node->entry->state_bytes, error);
}

const levada_variant cal_device_variant = {
    sizeof cal_device_variant, cal_runner_fire,  create, destroy, .save = save, load,
    cal_runner_flush,          cal_runner_commit};
