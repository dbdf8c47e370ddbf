// Putting generated texts into files, and loading those.
#include "workloads/cal/run/node.h"

#include "engine/base/error.h"
#include "engine/device/device.h"

#include <stdlib.h>
#include <string.h>

enum { FILE_BYTES = 32 << 10 }; // Smaller files share the cores better, but each starts a compiler.

extern const char embedded_cal_abi_cl[], embedded_cal_group_cl[], embedded_cal_prelude_cl[], embedded_cal_compact_cl[];

static size_t prefixed_bytes(const char *code) {
  size_t size_bytes = 0;
  for (; *code; code++) size_bytes += *code == CAL_PREFIX_MARK ? 24 : 1;
  return size_bytes;
}

static char *copy_prefixed(char *to, const char *code, size_t number) {
  char prefix[24];
  snprintf(prefix, sizeof prefix, "a%zu_", number);
  for (; *code; code++)
    if (*code == CAL_PREFIX_MARK)
      to = stpcpy(to, prefix);
    else
      *to++ = *code;
  *to = '\0';
  return to;
}

static void add_file(cal_compiler *c, cal_program *program, const char *const *texts, size_t count, bool groups) {
  const char *head = cal_format(c, "#define CAL_ON_HOST\n%s%s%s%s", groups ? "#define CAL_GROUP\n" : "",
                                embedded_cal_abi_cl, embedded_cal_group_cl, embedded_cal_prelude_cl);
  size_t size_bytes = strlen(head) + 64;
  for (size_t i = 0; i < count; i++) size_bytes += prefixed_bytes(texts[i]) + 40;
  char *source = cal_allocate(c, size_bytes, 1), *at = stpcpy(source, head);
  for (size_t i = 0; i < count; i++) at = copy_prefixed(at, texts[i], i);
  at = stpcpy(at, "const cal_entry *const cal_entries[] = {");
  for (size_t i = 0; i < count; i++) at = copy_prefixed(at, "&@entry, ", i);
  stpcpy(at, "};\n");
  CAL_PUSH(c, program->sources, program->source_count) = source;
}

static void pack_kind(cal_compiler *c, cal_program *program, bool groups) {
  const char **texts = cal_allocate(c, program->node_count, sizeof *texts);
  size_t count = 0, size_bytes = 0;
  for (size_t n = 0; n < program->node_count; n++) {
    if ((program->nodes[n].group != NULL) != groups) continue;
    const char *own = program->nodes[n].code->host;
    size_t twin = 0;
    while (program->nodes[twin].code->host != own && strcmp(program->nodes[twin].code->host, own) != 0) twin++;
    program->shelves[n] = program->shelves[twin];
    if (twin < n) continue;
    if (count && size_bytes + strlen(own) > FILE_BYTES) {
      add_file(c, program, texts, count, groups);
      count = size_bytes = 0;
    }
    program->shelves[n] = (struct cal_shelf){program->source_count, count};
    texts[count++] = own;
    size_bytes += strlen(own);
  }
  if (count) add_file(c, program, texts, count, groups);
}

void cal_code_pack(cal_compiler *c, cal_program *program) {
  program->shelves = cal_allocate(c, program->node_count, sizeof *program->shelves);
  pack_kind(c, program, false);
  pack_kind(c, program, true);
  program->libraries = cal_allocate(c, program->source_count, sizeof *program->libraries);
}

levada_status cal_code_load(cal_program *program, levada_error *error) {
  // A tail call stays a call, so that endless recursion reaches the floor of the stack and is reported.
  static const char *const flags[] = {"-fstrict-aliasing", "-fno-optimize-sibling-calls", "-fwrapv", "-w", NULL};
  if (program->nodes[0].entry) return LEVADA_OK;
  for (size_t i = 0; i < program->source_count; i++) TRY(device_dump_source(program->sources[i], ".c", error));
  TRY(native_load_all(program->libraries, program->sources, program->source_count, flags, "cal_entries", error));
  for (size_t n = 0; n < program->node_count; n++) {
    const cal_entry *const *entries = program->libraries[program->shelves[n].source].function;
    program->nodes[n].entry = entries[program->shelves[n].index];
  }
  return LEVADA_OK;
}

void cal_code_unload(void *program) {
  const cal_program *self = program;
  for (size_t i = 0; self->libraries && i < self->source_count; i++) native_unload(&self->libraries[i]);
}

char *cal_code_for_device(const cal_node *node) {
  const char *parts[] = {"#define CAL_GROUP\n", embedded_cal_group_cl, embedded_cal_prelude_cl, node->code->device,
                         node->group->varies ? embedded_cal_compact_cl : ""};
  size_t size_bytes = 1;
  for (size_t i = 0; i < COUNT_OF(parts); i++) size_bytes += prefixed_bytes(parts[i]);
  char *source = malloc(size_bytes), *at = source;
  for (size_t i = 0; source && i < COUNT_OF(parts); i++) at = copy_prefixed(at, parts[i], 0);
  return source;
}
