// A platform as YAML.
#include "engine/base/error.h"
#include "engine/base/literal.h"
#include "engine/plan/platform.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { FORMAT_VERSION = 1, MOST_CORES = 8192 };

#define REQUIRED NAN
#define LEAST_RATE 1e-6
#define MOST_FIGURE 1e9

typedef struct reader {
  const char *path;
  platform *machine;
  levada_error *error;
} reader;

__attribute__((format(printf, 3, 4))) static levada_status refuse(const reader *in, const literal *at,
                                                                  const char *format, ...) {
  char problem[400];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(problem, sizeof problem, format, arguments);
  va_end(arguments);
  levada_fail(in->error, LEVADA_INVALID, "%s:%zu: %s", in->path, at->line, problem);
  return LEVADA_INVALID;
}

// `known` ends with null.
static levada_status check_keys(const reader *in, const literal *map, const char *what, const char *const *known) {
  if (map->kind != LITERAL_MAP) return refuse(in, map, "expected %s, as keys and their values", what);
  for (const literal *item = map->first; item; item = item->next) {
    text_match match = {.word = item->key};
    const char *const *name = known;
    for (; *name && strcmp(*name, item->key) != 0; name++) text_match_offer(&match, *name);
    if (!*name && match.best)
      return refuse(in, item, "%s has no key '%.80s'; did you mean '%s'?", what, item->key, match.best);
    if (!*name) return refuse(in, item, "%s has no key '%.80s'", what, item->key);
    if (literal_find(map, item->key) != item) return refuse(in, item, "%s is given twice", item->key);
  }
  return LEVADA_OK;
}

// Stores the figure times `unit`.
static levada_status read_figure(const reader *in, const literal *map, const char *key, double fallback, double least,
                                 double unit, double *out_value) {
  const literal *item = literal_find(map, key);
  double value = fallback;
  if (!item && isnan(fallback)) return refuse(in, map, "%s is missing", key);
  if (item && !(text_to_number(item->word, &value) && value >= least && value <= MOST_FIGURE))
    return refuse(in, item, "%s is '%.80s': expected a number from %g to %g", key, item->word, least, MOST_FIGURE);
  *out_value = value * unit;
  return LEVADA_OK;
}

static levada_status read_address(const reader *in, const literal *map, const char *key, device_address *out_address) {
  const literal *item = literal_find(map, key);
  levada_error cause;
  if (!item) return refuse(in, map, "%s is missing", key);
  return device_parse(item->word, out_address, &cause) == LEVADA_OK ? LEVADA_OK : refuse(in, item, "%s", cause.message);
}

static levada_status read_host(const reader *in, const literal *map) {
  platform *machine = in->machine;
  TRY(check_keys(in, map, "the cpu",
                 (const char *[]){"id", "name", "kind", "cores", "gflops", "copy_gb_per_second", "wake_us", NULL}));
  double cores = 0;
  TRY(read_figure(in, map, "cores", REQUIRED, 1, 1, &cores));
  if (cores != floor(cores) || cores > MOST_CORES)
    return refuse(in, literal_find(map, "cores"), "cores is %g: expected a whole number from 1 to %d", cores,
                  MOST_CORES);
  machine->cores = (size_t)cores;
  TRY(read_figure(in, map, "gflops", 0, LEAST_RATE, 1, &machine->devices[PLATFORM_HOST].gflops));
  TRY(read_figure(in, map, "copy_gb_per_second", 20, LEAST_RATE, 1, &machine->copy_bytes_per_ns));
  return read_figure(in, map, "wake_us", 30, 0, 1e3, &machine->wake_ns);
}

static levada_status read_accelerator(const reader *in, const literal *map, platform_device *device) {
  TRY(check_keys(
      in, map, "a device",
      (const char *[]){"id", "name", "kind", "gflops", "firing_us", "startup_seconds", "bus_gb_per_second", NULL}));
  TRY(read_figure(in, map, "gflops", REQUIRED, LEAST_RATE, 1, &device->gflops));
  TRY(read_figure(in, map, "firing_us", 5, 0, 1e3, &device->firing_ns));
  TRY(read_figure(in, map, "bus_gb_per_second", 0, LEAST_RATE, 1, &device->bus_bytes_per_ns));
  return read_figure(in, map, "startup_seconds", 0.5, 0, 1e9, &device->startup_ns);
}

static levada_status read_device(const reader *in, const literal *map) {
  platform *machine = in->machine;
  device_address address = {0};
  if (map->kind != LITERAL_MAP) return refuse(in, map, "expected a device, as keys and their values");
  TRY(read_address(in, map, "id", &address));
  bool host = address.backend == DEVICE_CPU;
  if (host ? machine->cores > 0 : platform_find(machine, address) != GRAPH_NONE)
    return refuse(in, map, "device %s is listed twice", literal_find(map, "id")->word);
  if (!host && machine->count == PLATFORM_MAX_DEVICES)
    return refuse(in, map, "a platform has at most %d devices", PLATFORM_MAX_DEVICES);
  platform_device *device = &machine->devices[host ? PLATFORM_HOST : machine->count++];
  device->address = address;
  device_format(address, device->id);
  const literal *name = literal_find(map, "name"), *kind = literal_find(map, "kind");
  if (name && (name->kind != LITERAL_WORD || strlen(name->word) >= sizeof device->name))
    return refuse(in, name, "expected a name of under %zu bytes", sizeof device->name);
  snprintf(device->name, sizeof device->name, "%s", name ? name->word : "");
  if (kind && !literal_is(kind, host ? "cpu" : "cpu|gpu|fpga"))
    return refuse(in, kind, "kind is '%.80s': expected %s", kind->word, host ? "cpu" : "cpu, gpu or fpga");
  bool cpu = host || (kind && literal_is(kind, "cpu")), fpga = kind && literal_is(kind, "fpga");
  snprintf(device->kind, sizeof device->kind, "%s", cpu ? "cpu" : fpga ? "fpga" : "gpu");
  return host ? read_host(in, map) : read_accelerator(in, map, device);
}

// Which accelerator's link a map describes. For the link between cores, leaves `*inout_link` alone.
static levada_status find_link(const reader *in, const literal *map, platform_link **inout_link) {
  device_address from = {0}, to = {0};
  TRY(read_address(in, map, "from", &from));
  TRY(read_address(in, map, "to", &to));
  if (from.backend != DEVICE_CPU && to.backend != DEVICE_CPU)
    return refuse(in, map, "one end of a link must be cpu: accelerators exchange data through the host");
  const char *far = from.backend == DEVICE_CPU ? "to" : "from";
  size_t device = platform_find(in->machine, from.backend == DEVICE_CPU ? to : from);
  if (device == GRAPH_NONE) return refuse(in, map, "%s is not among the devices", literal_find(map, far)->word);
  const literal *named = literal_find(map, "transfer");
  transfer scheme = named ? TRANSFER_COPY : TRANSFER_PINNED;
  while (named && scheme < TRANSFER_COUNT && strcasecmp(named->word, transfer_name(scheme)) != 0) scheme++;
  if (named && device == PLATFORM_HOST) return refuse(in, named, "the link between cores has no transfer");
  if (scheme == TRANSFER_COUNT)
    return refuse(in, named, "transfer is '%.80s': expected copy, pinned or shared", named->word);
  if (device != PLATFORM_HOST) *inout_link = &in->machine->devices[device].links[scheme];
  return LEVADA_OK;
}

static levada_status read_link_figures(const reader *in, const literal *map, platform_link *link) {
  TRY(read_figure(in, map, "latency_us", REQUIRED, 0, 1e3, &link->latency_ns));
  TRY(read_figure(in, map, "overhead_us", link->latency_ns / 1e3, 0, 1e3, &link->overhead_ns));
  return read_figure(in, map, "gb_per_second", REQUIRED, LEAST_RATE, 1, &link->bytes_per_ns);
}

static levada_status read_link(const reader *in, const literal *map) {
  TRY(check_keys(in, map, "a link",
                 (const char *[]){"from", "to", "transfer", "latency_us", "overhead_us", "gb_per_second", NULL}));
  platform_link *link = &in->machine->between_cores;
  TRY(find_link(in, map, &link));
  if (link->bytes_per_ns > 0) return refuse(in, map, "this link is listed twice");
  return read_link_figures(in, map, link);
}

static levada_status read_node(const reader *in, const literal *map) {
  platform *machine = in->machine;
  TRY(check_keys(in, map, "a node",
                 (const char *[]){"count", "gflops", "memory_gb", "latency_us", "overhead_us", "gb_per_second", NULL}));
  double count = 0;
  platform_node node = {0};
  TRY(read_figure(in, map, "count", 1, 1, 1, &count));
  if (count != floor(count))
    return refuse(in, literal_find(map, "count"), "count is %g: expected a whole number", count);
  if (count > (double)(PLATFORM_MAX_NODES - machine->node_count))
    return refuse(in, map, "that makes %.0f nodes, and a cluster has at most %d", count + (double)machine->node_count,
                  PLATFORM_MAX_NODES);
  TRY(read_figure(in, map, "gflops", REQUIRED, LEAST_RATE, 1, &node.gflops));
  TRY(read_figure(in, map, "memory_gb", REQUIRED, LEAST_RATE, 1e9, &node.memory_bytes));
  TRY(read_link_figures(in, map, &node.link));
  for (size_t n = 0; n < (size_t)count; n++) machine->nodes[machine->node_count++] = node;
  return LEVADA_OK;
}

static levada_status read_list(const reader *in, const literal *root, const char *key,
                               levada_status (*read_item)(const reader *, const literal *)) {
  const literal *list = literal_find(root, key);
  if (!list || literal_is(list, "none")) return LEVADA_OK;
  if (list->kind != LITERAL_LIST) return refuse(in, list, "expected a list of %s", key);
  for (const literal *item = list->first; item; item = item->next) TRY(read_item(in, item));
  return LEVADA_OK;
}

static levada_status read_root(const reader *in, const literal *root) {
  platform *machine = in->machine;
  const literal *version = root && root->kind == LITERAL_MAP ? literal_find(root, "levada_platform") : NULL;
  double number = 0;
  if (!version)
    return levada_fail(in->error, LEVADA_INVALID,
                       "%s is not a platform file, as it lacks 'levada_platform: 1'; 'levada devices --save FILE' "
                       "writes one",
                       in->path);
  if (!text_to_number(version->word, &number) || number != FORMAT_VERSION)
    return refuse(in, version, "the format's version is '%.40s', and this Levada reads version %d", version->word,
                  FORMAT_VERSION);
  TRY(check_keys(in, root, "a platform", (const char *[]){"levada_platform", "devices", "links", "nodes", NULL}));
  TRY(read_list(in, root, "devices", read_device));
  TRY(read_list(in, root, "nodes", read_node));
  bool only_nodes = machine->node_count > 0 && machine->count == 1 && !literal_find(root, "links");
  if (!machine->cores && !only_nodes) return refuse(in, root, "the devices must include one with 'id: cpu'");
  TRY(read_list(in, root, "links", read_link));
  if (machine->between_cores.bytes_per_ns == 0) machine->between_cores = (platform_link){200, 100, 10};
  for (const platform_device *device = machine->devices + 1; device < machine->devices + machine->count; device++) {
    double bytes_per_ns = 0;
    for (transfer scheme = TRANSFER_COPY; scheme < TRANSFER_COUNT; scheme++)
      bytes_per_ns += device->links[scheme].bytes_per_ns;
    if (bytes_per_ns == 0) return refuse(in, root, "no link joins cpu and %s", device->id);
  }
  return LEVADA_OK;
}

levada_status platform_read(const char *path, platform *out_machine, levada_error *error) {
  *out_machine = (platform){.count = 1};
  literal *root = NULL;
  TRY(literal_read_yaml(path, &root, error));
  levada_status status = read_root(&(reader){path, out_machine, error}, root);
  literal_destroy(root);
  return status;
}

// Without an exponent, which YAML 1.1 readers may take for a string.
static void format_figure(const char *lead, double value, text *out) {
  text_append(out, "%s%.*f", lead, value >= 100 ? 0 : value >= 1 ? 2 : 6, value);
}

static void format_link_figures(const platform_link *link, text *out) {
  format_figure(", latency_us: ", link->latency_ns / 1e3, out);
  format_figure(", overhead_us: ", link->overhead_ns / 1e3, out);
  format_figure(", gb_per_second: ", link->bytes_per_ns, out);
  text_append(out, "}\n");
}

static void format_link(const char *id, transfer scheme, const platform_link *link, text *out) {
  if (link->bytes_per_ns == 0) return;
  text_append(out, "  - {from: cpu, to: \"%s\"", id);
  if (scheme != TRANSFER_AUTO) text_append(out, ", transfer: %s", transfer_name(scheme));
  format_link_figures(link, out);
}

static void format_device(const platform *machine, const platform_device *device, text *out) {
  text_append(out, "  - id: \"%s\"\n    name: \"", device->id);
  for (const char *at = device->name; *at; at++) text_append(out, strchr("\"\\", *at) ? "\\%c" : "%c", *at);
  text_append(out, "\"\n    kind: %s", device->kind);
  format_figure("\n    gflops: ", device->gflops, out);
  if (device->address.backend == DEVICE_CPU) {
    text_append(out, "\n    cores: %zu", machine->cores);
    format_figure("\n    copy_gb_per_second: ", machine->copy_bytes_per_ns, out);
    format_figure("\n    wake_us: ", machine->wake_ns / 1e3, out);
  } else {
    format_figure("\n    firing_us: ", device->firing_ns / 1e3, out);
    format_figure("\n    startup_seconds: ", device->startup_ns / 1e9, out);
    if (device->bus_bytes_per_ns > 0) format_figure("\n    bus_gb_per_second: ", device->bus_bytes_per_ns, out);
  }
  text_append(out, "\n");
}

static bool same_node(const platform_node *a, const platform_node *b) {
  return a->gflops == b->gflops && a->memory_bytes == b->memory_bytes && a->link.latency_ns == b->link.latency_ns &&
         a->link.overhead_ns == b->link.overhead_ns && a->link.bytes_per_ns == b->link.bytes_per_ns;
}

static void format_nodes(const platform *machine, text *out) {
  if (machine->node_count > 0) text_append(out, "nodes:\n");
  for (size_t first = 0, end = 0; first < machine->node_count; first = end) {
    const platform_node *node = &machine->nodes[first];
    end = first + 1;
    while (end < machine->node_count && same_node(node, &machine->nodes[end])) end++;
    text_append(out, "  - {count: %zu", end - first);
    format_figure(", gflops: ", node->gflops, out);
    format_figure(", memory_gb: ", node->memory_bytes / 1e9, out);
    format_link_figures(&node->link, out);
  }
}

void platform_format(const platform *machine, text *out) {
  text_append(out, "levada_platform: %d\n", FORMAT_VERSION);
  format_nodes(machine, out);
  if (!machine->cores) return;
  text_append(out, "devices:\n");
  for (size_t d = 0; d < machine->count; d++) format_device(machine, &machine->devices[d], out);
  text_append(out, "links:\n");
  format_link("cpu", TRANSFER_AUTO, &machine->between_cores, out);
  for (size_t d = 1; d < machine->count; d++)
    for (transfer scheme = TRANSFER_COPY; scheme < TRANSFER_COUNT; scheme++)
      format_link(machine->devices[d].id, scheme, &machine->devices[d].links[scheme], out);
}
