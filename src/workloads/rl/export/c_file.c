// A policy's steps as one C99 file that includes nothing and calls nothing.
#include "engine/base/error.h"
#include "engine/base/file.h"
#include "engine/base/sizes.h"
#include "workloads/rl/export/export.h"

#include <inttypes.h>
#include <string.h>

extern const char embedded_convolve_in[], embedded_dense_in[], embedded_tanh_in[];

typedef struct writer {
  const rl_steps *steps;
  const char *name;
  text out;
} writer;

// The row is in the array `a` at first, and moves to the other of `a` and `b` at each step that cannot work in place.
static bool moves_row(const rl_step *step) { return step->kind == RL_STEP_DENSE || step->kind == RL_STEP_CONVOLVE; }

static void measure_arrays(const rl_steps *steps, size_t out_floats[2]) {
  out_floats[0] = steps->items[0].inputs, out_floats[1] = 0;
  for (size_t i = 0, which = 0; i < steps->count; i++) {
    which ^= moves_row(&steps->items[i]);
    out_floats[which] = size_max(out_floats[which], steps->items[i].outputs);
  }
}

rl_footprint rl_steps_footprint(const rl_steps *steps) {
  size_t floats[2];
  measure_arrays(steps, floats);
  rl_footprint footprint = {0, (floats[0] + floats[1]) * sizeof(float)};
  for (size_t i = 0; i < steps->count; i++) footprint.constant_bytes += steps->items[i].count * sizeof(float);
  for (const rl_part *part = steps->layout->parts; part < steps->layout->parts + steps->layout->count; part++)
    if (part->counts) footprint.constant_bytes += 2 * part->values * sizeof(int64_t);
  return footprint;
}

// In quotes, and with nothing that could end a comment, start one, join lines or make a trigraph.
static void append_quoted(text *out, const char *words) {
  text_append(out, "\"");
  for (const unsigned char *at = (const unsigned char *)words; *at; at++)
    text_append(out, *at < ' ' || *at > '~' || strchr("*?\\\"", *at) ? "\\x%02x" : "%c", *at);
  text_append(out, "\"");
}

static void append_shape(text *out, size_t rank, const size_t *sizes) {
  for (size_t i = 0; i < rank; i++) text_append(out, "%s%zu", i ? " x " : " of ", sizes[i]);
}

// The least int64_t has no literal.
static void append_integer(text *out, int64_t number) {
  text_append(out, number == INT64_MIN ? "(%" PRId64 "LL - 1)" : "%" PRId64 "LL", number + (number == INT64_MIN));
}

static void append_argument(writer *self, size_t p) {
  text_append(&self->out, self->steps->layout->parts[p].key ? "observation_%zu" : "observation", p);
}

static void write_heading(writer *self) {
  static const char *const spaces[] = {[RL_BOX] = "Box",
                                       [RL_MULTI_BINARY] = "MultiBinary",
                                       [RL_DISCRETE] = "Discrete",
                                       [RL_MULTI_DISCRETE] = "MultiDiscrete",
                                       [RL_PICTURES] = "stack of pictures, channels first and the oldest first,"};
  const rl_steps *steps = self->steps;
  const rl_layout *layout = steps->layout;
  text *out = &self->out;
  text_append(out, "/* The greedy policy that %s learned on ", steps->algorithm);
  append_quoted(out, steps->environment);
  text_append(out, ", written by Levada %s.\n *\n", levada_version());
  for (size_t p = 0; p < layout->count; p++) {
    const rl_part *part = &layout->parts[p];
    text_append(out, " *   ");
    append_argument(self, p);
    text_append(out, ": a %s", spaces[part->kind]);
    append_shape(out, part->rank, part->shape);
    if (part->key) text_append(out, ", under the key "), append_quoted(out, part->key);
    if (layout->frames > 1) text_append(out, "; its last axis holds %zu frames, the oldest first", layout->frames);
    text_append(out, "\n");
  }
  if (steps->discrete) {
    text_append(out, " *   action: a number from %" PRId64 " to %" PRId64, steps->first_choice,
                steps->first_choice + (int64_t)(steps->width - 1));
  } else {
    text_append(out, " *   action: a Box");
    append_shape(out, layout->action_rank, layout->action_shape);
  }
  rl_footprint footprint = rl_steps_footprint(steps);
  text_append(
      out,
      "\n *\n * All are in the environment's own units, and in row-major order. The function returns 1, or else 0"
      "\n * without writing the action if the network's output is not finite. It keeps no state.\n *\n"
      " * Flash: %zu bytes of constants, and the code. Stack: %zu bytes of arrays, and a few variables.\n"
      " * Compile it without -ffast-math.\n */\n",
      footprint.constant_bytes, footprint.stack_bytes);
}

static void append_signature(writer *self) {
  const rl_steps *steps = self->steps;
  text_append(&self->out, "int %s_act(", self->name);
  for (size_t p = 0; p < steps->layout->count; p++) {
    const rl_part *part = &steps->layout->parts[p];
    levada_dtype dtype = rl_part_dtype(part);
    text_append(&self->out, "const %s ",
                dtype == LEVADA_F32  ? "float"
                : dtype == LEVADA_U8 ? "unsigned char"
                : dtype == LEVADA_I8 ? "signed char"
                                     : "long long");
    append_argument(self, p);
    text_append(&self->out, "[%zu], ", part->values);
  }
  text_append(&self->out, steps->discrete ? "long long *action)" : "float action[%zu])", steps->width);
}

static void write_integers(writer *self, const char *stem, size_t number, const int64_t *values, size_t count) {
  text_append(&self->out, "\nstatic const long long %s_%s_%zu[%zu] = {", self->name, stem, number, count);
  for (size_t i = 0; i < count; i++) {
    text_append(&self->out, i % 6 ? " " : "\n  ");
    append_integer(&self->out, values[i]);
    text_append(&self->out, ",");
  }
  text_append(&self->out, "\n};\n");
}

static void write_constants(writer *self) {
  const rl_steps *steps = self->steps;
  for (size_t p = 0; p < steps->layout->count; p++) {
    const rl_part *part = &steps->layout->parts[p];
    if (!part->counts) continue;
    write_integers(self, "counts", p, part->counts, part->values);
    write_integers(self, "starts", p, part->starts, part->values);
  }
  for (size_t s = 0; s < steps->count; s++) {
    const rl_step *step = &steps->items[s];
    if (step->count == 0) continue;
    text_append(&self->out, "\nstatic const float %s_step_%zu[%zu] = {", self->name, s, step->count);
    for (size_t i = 0; i < step->count; i++) // Nine digits read back as the same float.
      text_append(&self->out, "%s%.8ef,", i % 6 ? " " : "\n  ", step->values[i]);
    text_append(&self->out, "\n};\n");
  }
}

// Writes the function in `source`, with the name in place of each '@', if a step of `kind` calls it.
static void write_helper(writer *self, rl_step_kind kind, const char *source) {
  size_t first = 0;
  while (first < self->steps->count && self->steps->items[first].kind != kind) first++;
  if (first == self->steps->count) return;
  text_append(&self->out, "\n");
  for (const char *at; (at = strchr(source, '@')); source = at + 1)
    text_append(&self->out, "%.*s%s", (int)(at - source), source, self->name);
  text_append(&self->out, "%s", source);
}

static void write_part(writer *self, size_t p, size_t start) {
  const rl_part *part = &self->steps->layout->parts[p];
  if (part->counts)
    text_append(&self->out,
                "  for (long i = 0, at = %zu; i < %zu; i++)\n    for (long k = 0; k < %s_counts_%zu[i]; k++)"
                " a[at++] = (float)(%s_starts_%zu[i] + k == ",
                start, part->values, self->name, p, self->name, p);
  else
    text_append(&self->out, "  for (long i = 0; i < %zu; i++) a[%zu + i] = ", part->values, start);
  append_argument(self, p);
  text_append(&self->out, part->counts ? "[i]);\n" : "[i];\n");
}

// The row is in `arrays[0]`, and a step that moves it writes `arrays[1]`.
static void write_step(writer *self, size_t s, const char arrays[2]) {
  const rl_step *step = &self->steps->items[s];
  text *out = &self->out, value = {0};
  if (step->kind == RL_STEP_DENSE) {
    text_append(out, "  %s_dense(%s_step_%zu, %c, %zu, %c, %zu);\n", self->name, self->name, s, arrays[0], step->inputs,
                arrays[1], step->outputs);
    return;
  }
  if (step->kind == RL_STEP_CONVOLVE) {
    const nn_conv_shape *c = &step->conv;
    text_append(out, "  %s_convolve(%s_step_%zu, %c, %zu, %zu, %zu, %c, %zu, %zu, %zu);\n", self->name, self->name, s,
                arrays[0], c->channels, c->height, c->width, arrays[1], c->filters, c->kernel_width, c->stride);
    return;
  }
  text_append(&value, "%s_step_%zu[%s]", self->name, s, step->count > 1 ? "i" : "0");
  out->failed |= value.failed;
  const char x[] = {arrays[0], '[', 'i', ']', '\0'}, *v = value.failed ? "" : value.data;
  text_append(out, "  for (long i = 0; i < %zu; i++) ", step->outputs);
  switch (step->kind) {
  case RL_STEP_ADD: text_append(out, "%s += %s;\n", x, v); break;
  case RL_STEP_MULTIPLY: text_append(out, "%s *= %s;\n", x, v); break;
  case RL_STEP_AT_LEAST: text_append(out, "%s = %s < %s ? %s : %s;\n", x, x, v, v, x); break;
  case RL_STEP_AT_MOST: text_append(out, "%s = %s > %s ? %s : %s;\n", x, x, v, v, x); break;
  case RL_STEP_RELU: text_append(out, "%s = %s < 0.0f ? 0.0f : %s;\n", x, x, x); break;
  case RL_STEP_TANH: text_append(out, "%s = %s_tanh(%s);\n", x, self->name, x); break;
  case RL_STEP_CHECK: text_append(out, "{\n    if (!(%s * 0.0f <= 0.0f)) return 0;\n  }\n", x); break;
  case RL_STEP_DENSE:
  case RL_STEP_CONVOLVE: break;
  }
  text_deinit(&value);
}

static void write_function(writer *self) {
  const rl_steps *steps = self->steps;
  text *out = &self->out;
  size_t floats[2];
  measure_arrays(steps, floats);
  text_append(out, "\n");
  append_signature(self);
  text_append(out, " {\n  float a[%zu], b[%zu];\n", floats[0], floats[1]);
  for (size_t p = 0, start = 0; p < steps->layout->count; start += steps->layout->parts[p++].floats)
    write_part(self, p, start);
  const char *arrays = "ab";
  for (size_t s = 0; s < steps->count; s++) {
    write_step(self, s, arrays);
    if (moves_row(&steps->items[s])) arrays = arrays[0] == 'a' ? "ba" : "ab";
  }
  if (steps->discrete) {
    text_append(out, "  long best = 0;\n  for (long i = 1; i < %zu; i++) best = %c[i] > %c[best] ? i : best;\n",
                steps->width, arrays[0], arrays[0]);
    text_append(out, "  *action = best + ");
    append_integer(out, steps->first_choice);
  } else {
    text_append(out, "  for (long i = 0; i < %zu; i++) action[i] = %c[i]", steps->width, arrays[0]);
  }
  text_append(out, ";\n  return 1;\n}\n");
}

levada_status rl_steps_write_c(const rl_steps *steps, const char *name, const char *path, levada_error *error) {
  writer self = {steps, name};
  write_heading(&self);
  text_append(&self.out, "#ifdef __cplusplus\nextern \"C\"\n#endif\n");
  append_signature(&self);
  text_append(&self.out, ";\n");
  write_constants(&self);
  write_helper(&self, RL_STEP_CONVOLVE, embedded_convolve_in);
  write_helper(&self, RL_STEP_DENSE, embedded_dense_in);
  write_helper(&self, RL_STEP_TANH, embedded_tanh_in);
  write_function(&self);
  levada_status status =
      self.out.failed ? fail_memory(error, path) : file_write(path, self.out.data, self.out.length, error);
  text_deinit(&self.out);
  return status;
}
