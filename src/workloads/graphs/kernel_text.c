// Binds a kernel's parameters to ports and constants, and writes the texts that are compiled.
#include "engine/base/cache.h"
#include "engine/base/error.h"
#include "engine/base/file.h"
#include "engine/base/tensors.h"
#include "workloads/graphs/kernel.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

extern const char embedded_item_frame_cl[], embedded_item_host_cl[], embedded_item_dialect_cl[];

enum { MOST_SOURCE_BYTES = 1 << 20 };

levada_status kernel_open(const char *path, const char *function, kernel_actor **out_kernel, levada_error *error) {
  kernel_actor *self = *out_kernel = calloc(1, sizeof *self);
  if (self) self->path = strdup(path);
  if (!self || !self->path) return fail_memory(error, path);
  size_t size_bytes = 0;
  TRY(file_read(path, MOST_SOURCE_BYTES, &self->source, &size_bytes, error));
  if (strlen(self->source) < size_bytes)
    return levada_fail(error, LEVADA_INVALID, "%s has a null byte at offset %zu: save it as UTF-8 text", path,
                       strlen(self->source));
  if (strncmp(self->source, "\xEF\xBB\xBF", 3) == 0) memmove(self->source, self->source + 3, size_bytes - 2);
  return signature_read(path, self->source, function, &self->signature, error);
}

void kernel_destroy(kernel_actor *self) {
  if (!self) return;
  native_unload(&self->native);
  for (size_t i = 0; i < SIGNATURE_MOST_PARAMETERS; i++) text_deinit(&self->arguments[i]);
  text_deinit(&self->macros);
  text_deinit(&self->for_host);
  text_deinit(&self->for_device);
  free(self->source);
  free(self->path);
  free(self);
}

// Null, with the nearest name in `match`, if there is none of this name and sort.
static const signature_parameter *find(const kernel_actor *self, bool buffer, text_match *match) {
  for (size_t i = 0; i < self->signature.count; i++) {
    const signature_parameter *parameter = &self->signature.parameters[i];
    if (parameter->buffer != buffer) continue;
    if (strcmp(parameter->name, match->word) == 0) return parameter;
    text_match_offer(match, parameter->name);
  }
  return NULL;
}

static levada_status refuse_unknown(const kernel_actor *self, const char *what, const text_match *match,
                                    levada_error *error) {
  levada_fail(error, LEVADA_INVALID, "%s in %s has no %s '%.80s'", self->signature.name, self->path, what, match->word);
  if (match->best && error) levada_fail(error, LEVADA_INVALID, "%s; did you mean '%s'?", error->message, match->best);
  return LEVADA_INVALID;
}

// type = dtype [ "[" count "]" ]
static levada_status parse_item(const char *type, item *out_item, levada_error *error) {
  size_t length = strcspn(type, "["), digits = type[length] ? strspn(type + length + 1, "0123456789") : 0;
  levada_shape shape = {.rank = 1, {digits ? strtoull(type + length + 1, NULL, 10) : 1}};
  const char *name = NULL;
  while ((name = dtype_name(shape.dtype)) && (strlen(name) != length || strncasecmp(name, type, length) != 0))
    shape.dtype++;
  out_item->dtype = shape.dtype;
  if (!name || (type[length] && (!digits || strcmp(type + length + 1 + digits, "]") != 0)))
    return levada_fail(error, LEVADA_INVALID,
                       "the type is '%.80s': expected f32, f64, i8, i16, i32, i64, u8, u16, u32 or u64, or several of "
                       "one, as in u8[3]",
                       type);
  if (shape_bytes(&shape, &out_item->size_bytes) && out_item->size_bytes && out_item->size_bytes <= ITEM_MOST_BYTES)
    return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID, "the type is '%.80s': expected an item of 1 byte to 1 MiB", type);
}

levada_status kernel_add_port(kernel_actor *self, const char *name, levada_direction direction, const char *type,
                              levada_error *error) {
  item kind = {0};
  TRY(parse_item(type, &kind, error));
  text_match match = {name};
  const signature_parameter *parameter = find(self, true, &match);
  if (!parameter) return refuse_unknown(self, "buffer", &match, error);
  text *argument = &self->arguments[parameter - self->signature.parameters];
  bool input = direction == LEVADA_INPUT;
  const char *wanted = signature_type_name(kind.dtype);
  if (argument->length) return levada_fail(error, LEVADA_INVALID, "'%s' cannot be both an input and an output", name);
  if (parameter->dtype != kind.dtype || parameter->constant != input)
    return levada_fail(error, LEVADA_INVALID, "an %s of %.80s needs LEVADA_BUFFER(%s%s, %s), but %s:%zu:%zu has %s%s",
                       input ? "input" : "output", type, input ? "const " : "", wanted, name, self->path,
                       parameter->line, parameter->column, parameter->constant ? "const " : "",
                       signature_type_name(parameter->dtype));
  if (self->base.port_count == ITEM_MOST_PORTS)
    return levada_fail(error, LEVADA_INVALID, "a kernel has at most %d ports", ITEM_MOST_PORTS);
  text_append(argument, "(LEVADA_GLOBAL %s *)levada_items[%zu]", wanted, self->base.port_count);
  item_actor_add_port(&self->base, name, direction, kind);
  return LEVADA_OK;
}

// Digits are read as they are, since a double holds only 53 bits. It may also be written as "5e4".
static bool parse_magnitude(const char *value, double number, uint64_t *out_magnitude) {
  const char *digits = value + (*value == '-' || *value == '+');
  if (digits[strspn(digits, "0123456789")] == '\0') {
    errno = 0;
    *out_magnitude = strtoull(digits, NULL, 10);
    return errno == 0;
  }
  if (number != floor(number) || fabs(number) > 0x1p53) return false;
  *out_magnitude = (uint64_t)fabs(number);
  return true;
}

// False if the number does not fit.
static bool append_number(text *out, levada_dtype dtype, const char *value, double number) {
  if (dtype == LEVADA_F32 || dtype == LEVADA_F64) {
    bool single = dtype == LEVADA_F32, fits = !single || fabs(number) <= FLT_MAX;
    if (fits) text_append(out, "(%.17e%s)", single ? (float)number : number, single ? "f" : "");
    return fits;
  }
  size_t size_bytes = 0;
  shape_bytes(&(levada_shape){dtype}, &size_bytes);
  bool has_sign = *dtype_name(dtype) == 'I';
  uint64_t most = UINT64_MAX >> (64 - 8 * size_bytes + has_sign), magnitude = 0;
  if (!parse_magnitude(value, number, &magnitude) ||
      (number < 0 ? !has_sign || magnitude - 1 > most : magnitude > most))
    return false;
  if (number < 0) // The least number of a type cannot be written with a minus alone.
    text_append(out, "(-%" PRIu64 " - 1)", magnitude - 1);
  else
    text_append(out, "%" PRIu64 "%s", magnitude, magnitude > INT64_MAX ? "U" : "");
  return true;
}

levada_status kernel_add_constant(kernel_actor *self, const char *name, const char *value, levada_error *error) {
  text_match match = {name};
  const signature_parameter *parameter = find(self, false, &match);
  if (strcmp(name, "count") == 0 || strncasecmp(name, "levada_", strlen("levada_")) == 0)
    return levada_fail(error, LEVADA_INVALID, "the name '%.80s' is taken: choose another", name);
  bool is_name = *name && name[strspn(name, signature_name_letters)] == '\0' && !strchr("0123456789", *name);
  if (!parameter && !(is_name && signature_mentions(self->source, name)))
    return refuse_unknown(self, "parameter or macro", &match, error);
  double number = 0;
  if (!text_to_number(value, &number))
    return levada_fail(error, LEVADA_INVALID, "%s is '%.80s': expected a number, such as 3 or 0.5", name, value);
  levada_dtype dtype = parameter ? parameter->dtype : strpbrk(value, ".eE") ? LEVADA_F32 : LEVADA_I64;
  text *out = parameter ? &self->arguments[parameter - self->signature.parameters] : &self->macros;
  if (!parameter) text_append(out, "#define %s ", name);
  if (!append_number(out, dtype, value, number))
    return levada_fail(error, LEVADA_INVALID, "%s is '%.80s', which the type %s cannot hold", name, value,
                       signature_type_name(dtype));
  if (!parameter) text_append(out, "\n");
  return LEVADA_OK;
}

static levada_status bind_count(kernel_actor *self, levada_error *error) {
  const signature_parameter *count = find(self, false, &(text_match){"count"});
  bool wide = count && (count->dtype == LEVADA_I32 || count->dtype == LEVADA_U32 || count->dtype == LEVADA_I64 ||
                        count->dtype == LEVADA_U64);
  if (!wide)
    return levada_fail(error, LEVADA_INVALID, "%s in %s needs the parameter 'int count', for the items of a chunk",
                       self->signature.name, self->path);
  text_append(&self->arguments[count - self->signature.parameters], "(%s)levada_count",
              signature_type_name(count->dtype));
  return LEVADA_OK;
}

// What follows the frame of either kind. Compilers then name the user's file and lines.
static void append_body(const kernel_actor *self, text *out) {
  text_append(out, "%s%s#line 1 \"", embedded_item_dialect_cl, self->macros.length ? self->macros.data : "");
  for (const char *c = self->path; *c; c++)
    text_append(out, "%c", strchr(signature_name_letters, *c) || strchr(" +,-./", *c) ? *c : '_');
  text_append(out, "\"\n%s\n\n#line 1 \"the call of the kernel\"\n", self->source);
  text_append(out,
              "LEVADA_FUNCTION void levada_call(LEVADA_GLOBAL levada_u8 *const *levada_items, levada_u64 "
              "levada_count) {\n  %s(",
              self->signature.name);
  for (size_t i = 0; i < self->signature.count; i++) text_append(out, "%s%s", i ? ", " : "", self->arguments[i].data);
  text_append(out, ");\n}\n");
}

static void write_texts(kernel_actor *self) {
  const item_actor *base = &self->base;
  text_append(&self->for_host, "%s", embedded_item_host_cl);
  append_body(self, &self->for_host);
  text_append(&self->for_device, "#define LEVADA_FRAME_THREADS %d\n#define LEVADA_PORT_COUNT %zu\n", KERNEL_THREADS,
              base->port_count);
  text_append(&self->for_device, "#define LEVADA_PORTS(X)");
  for (size_t p = 0; p < base->port_count; p++)
    text_append(&self->for_device, " X(%zu, %d, %zu)", p, base->ports[p].direction == LEVADA_INPUT,
                base->items[p].size_bytes);
  text_append(&self->for_device, "\n%s", embedded_item_frame_cl);
  append_body(self, &self->for_device);
}

levada_status kernel_complete(kernel_actor *self, levada_error *error) {
  TRY(bind_count(self, error));
  for (size_t i = 0; i < self->signature.count; i++) {
    const signature_parameter *parameter = &self->signature.parameters[i];
    const char *key = !parameter->buffer ? "constants" : parameter->constant ? "inputs" : "outputs";
    if (self->arguments[i].failed) return fail_memory(error, self->path);
    if (!self->arguments[i].length)
      return levada_fail(error, LEVADA_INVALID, "%s:%zu:%zu has the parameter '%s': add it to the actor's %s",
                         self->path, parameter->line, parameter->column, parameter->name, key);
  }
  write_texts(self);
  if (self->macros.failed || self->for_host.failed || self->for_device.failed) return fail_memory(error, self->path);
  cache_key key = cache_key_of("", (const char *[]){self->for_device.data, NULL});
  snprintf(self->hash, sizeof self->hash, "%016" PRIx64 "%016" PRIx64, key.high, key.low);
  kernel_set_type(self, self->signature.name);
  return LEVADA_OK;
}
