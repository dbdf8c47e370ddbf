// The writer: gathers the edges, and after the last one sorts them and writes the rows.
#include "engine/base/error.h"
#include "engine/base/settings.h"
#include "engine/base/sizes.h"
#include "workloads/convert/edges/csr.h"
#include "workloads/convert/edges/edges.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { BATCH_EDGES = 256 };

// In the order of each setting's words.
typedef enum csr_format { FORMAT_AUTO, FORMAT_NPZ, FORMAT_SG } csr_format;
typedef enum loop_rule { LOOPS_KEEP, LOOPS_DROP } loop_rule;
typedef enum repeat_rule { REPEATS_SUM, REPEATS_FIRST, REPEATS_REFUSE } repeat_rule;

typedef struct rules {
  int format, loops, repeats;
  bool renumber, undirected;
} rules;

typedef struct gatherer {
  rules rules;
  edge_store store;
  edge_numbering numbering;
  csr_graph graph;
  edge_layout layout;
  uint64_t lines, edges, loops, spare_lines, not_finite;
} gatherer;

// `words` are parted by '|'.
static levada_status choose(const levada_settings *settings, const char *key, const char *words, int *out_index,
                            levada_error *error) {
  const char *value = levada_settings_get(settings, key);
  *out_index = 0;
  for (const char *word = words; *word; ++*out_index) {
    size_t length = strcspn(word, "|");
    if (strlen(value) == length && !strncmp(value, word, length)) return LEVADA_OK;
    word += length + (word[length] == '|');
  }
  return levada_fail(error, LEVADA_INVALID, "%s is '%s'; give one of %s", key, value, words);
}

static levada_status read_rules(const levada_settings *settings, rules *out, levada_error *error) {
  TRY(choose(settings, "format", "auto|npz|sg", &out->format, error));
  TRY(choose(settings, "loops", "keep|drop", &out->loops, error));
  TRY(choose(settings, "duplicates", "sum|first|refuse", &out->repeats, error));
  TRY(settings_truth(settings, "renumber", &out->renumber, error));
  TRY(settings_truth(settings, "undirected", &out->undirected, error));
  if (out->format != FORMAT_AUTO) return LEVADA_OK;
  const char *path = levada_settings_get(settings, "path"), *ending = path ? strrchr(path, '.') : NULL;
  out->format = ending && !strcasecmp(ending, ".sg") ? FORMAT_SG : FORMAT_NPZ;
  if (!ending || strcasecmp(ending, ".wsg") != 0) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID, "%s: GAP's weighted format is not written; use .sg, or .npz for weights",
                     path);
}

static levada_status check(const levada_settings *settings, bool *out_seeks, levada_error *error) {
  rules unused;
  *out_seeks = true;
  return read_rules(settings, &unused, error);
}

static levada_status open_gatherer(writing *writer, levada_error *error) {
  gatherer *self = writer->state;
  self->store.width = 1;
  return read_rules(writer->settings, &self->rules, error);
}

static inline __attribute__((always_inline)) void append(gatherer *self, const uint64_t *words, size_t count,
                                                         size_t in_width, size_t width, bool undirected) {
  edge_store *store = &self->store;
  uint64_t *to = store->memory.words + store->count * width, greatest = 0, loops = 0;
  const bool keeps_loops = self->rules.loops == LOOPS_KEEP;
  for (const uint64_t *edge = words; edge < words + count * in_width; edge += in_width) {
    const uint64_t key = edge[0], turned = key << 32 | key >> 32;
    greatest = size_max(greatest, size_max(key, turned));
    if (__builtin_expect(key == turned, 0)) {
      loops++;
      if (!keeps_loops) continue;
    }
    *to++ = key;
    if (width == 2) *to++ = edge[1];
    if (!undirected || key == turned) continue;
    *to++ = turned;
    if (width == 2) *to++ = edge[1];
  }
  store->count = (size_t)(to - store->memory.words) / width;
  store->vertices = size_max(store->vertices, (greatest >> 32) + 1);
  self->loops += loops;
}

// Takes edges as the transform gives them, with their final ids or numbers.
static levada_status add_edges(gatherer *self, const uint64_t *words, size_t count, levada_error *error) {
  if (count == 0) return LEVADA_OK;
  edge_store *store = &self->store;
  const size_t in_width = edge_words(self->layout);
  store->width = self->rules.format == FORMAT_SG ? 1 : in_width;
  TRY(pages_reserve(&store->memory, (store->count + 2 * count) * store->width * sizeof *words, error));
  if (in_width == 1 && !self->rules.undirected)
    append(self, words, count, 1, 1, false);
  else
    append(self, words, count, in_width, store->width, self->rules.undirected);
  self->edges += count;
  return LEVADA_OK;
}

// Edges whose ids may be wide.
typedef struct batch {
  uint64_t ids[2 * BATCH_EDGES], weights[BATCH_EDGES];
  size_t count;
} batch;

// Empties the batch.
static levada_status add_batch(writing *writer, batch *held, levada_error *error) {
  gatherer *self = writer->state;
  const size_t count = held->count, width = edge_words(self->layout);
  held->count = 0;
  if (self->rules.renumber) TRY(edge_numbering_apply(&self->numbering, held->ids, 2 * count, writer->source, error));
  for (size_t i = 0; i < count; i++) {
    held->ids[i * width] = held->ids[2 * i] << 32 | held->ids[2 * i + 1];
    if (width == 2) held->ids[2 * i + 1] = held->weights[i];
  }
  return add_edges(self, held->ids, count, error);
}

static levada_status add_to_batch(writing *writer, batch *held, uint64_t source, uint64_t target, const void *weight,
                                  levada_error *error) {
  held->ids[2 * held->count] = source;
  held->ids[2 * held->count + 1] = target;
  memcpy(&held->weights[held->count++], weight, sizeof *held->weights);
  return held->count == BATCH_EDGES ? add_batch(writer, held, error) : LEVADA_OK;
}

static levada_status renumber_edges(writing *writer, const uint64_t *words, size_t count, size_t width,
                                    levada_error *error) {
  batch held;
  held.count = 0;
  for (const uint64_t *edge = words; edge < words + count * width; edge += width)
    TRY(add_to_batch(writer, &held, *edge >> 32, (uint32_t)*edge, edge + width - 1, error));
  return add_batch(writer, &held, error);
}

static levada_status refuse_id(edge_line line, uint64_t id, levada_error *error) {
  return edges_refuse(line, error,
                      "the id %" PRIu64 " would need %.3g GiB of row offsets, and here ids must be below %" PRIu64
                      "; set renumber=true to number the vertices from 0",
                      id, (double)id * sizeof(uint64_t) / (1 << 30), edges_most_vertices());
}

static levada_status add_text(writing *writer, const edge_head *head, size_t size_bytes, levada_error *error) {
  gatherer *self = writer->state;
  const uint64_t most_vertices = self->rules.renumber ? UINT64_MAX : edges_most_vertices();
  batch held;
  held.count = 0;
  const uint8_t *at = (const uint8_t *)(head + 1), *end = at + size_bytes;
  for (const uint8_t *found; (found = memchr(at, '\n', (size_t)(end - at))); at = found + 1) {
    edge_line line = {at, (uint32_t)(found - at), writer->source, head->lines_skipped + ++self->lines};
    edge_values values;
    TRY(edges_settle_line(line, head->layout, &values, error));
    if (values.kind == EDGE_NOTHING) continue;
    uint64_t greater = size_max(values.ids[0], values.ids[1]);
    if (greater >= most_vertices) return refuse_id(line, greater, error);
    self->spare_lines += values.kind == EDGE_SPARE;
    self->not_finite += !isfinite(values.weight);
    TRY(add_to_batch(writer, &held, values.ids[0], values.ids[1], &values.weight, error));
  }
  return add_batch(writer, &held, error);
}

static levada_status add_chunk(writing *writer, const levada_chunk *chunk, levada_error *error) {
  gatherer *self = writer->state;
  const edge_head *head = (const edge_head *)chunk_view(chunk);
  const size_t size_bytes = chunk->size_bytes - sizeof *head, width = edge_words(head->layout);
  self->layout = head->layout;
  if (head->lines == 0) return add_text(writer, head, size_bytes, error);
  self->lines += head->lines;
  self->spare_lines += head->spare_lines;
  const uint64_t *words = (const uint64_t *)(head + 1);
  size_t count = size_bytes / sizeof *words / width;
  return self->rules.renumber ? renumber_edges(writer, words, count, width, error)
                              : add_edges(self, words, count, error);
}

static levada_status count_entries(writing *writer, const uint64_t *ids, levada_error *error) {
  gatherer *self = writer->state;
  const edge_order *order = &self->graph.order;
  for (size_t index = 0; index < order->part_count; index++) {
    const edge_part *part = &order->parts[index];
    self->graph.entries += part->distinct;
    if (part->distinct == part->count || self->rules.repeats != REPEATS_REFUSE) continue;
    uint64_t source = part->repeated >> 32, target = (uint32_t)part->repeated;
    return levada_fail(error, LEVADA_INVALID,
                       "%s has the edge from %" PRIu64 " to %" PRIu64 " more than once%s; set duplicates=sum or first",
                       writer->source, ids ? ids[source] : source, ids ? ids[target] : target,
                       self->rules.undirected ? ", in one direction or the other" : "");
  }
  return LEVADA_OK;
}

static void warn_of_sg(const gatherer *self, levada_actor *actor) {
  if (self->edges && edge_words(self->layout) == 2)
    flow_warn(actor, "the weights were left out, since a .sg file holds none; .npz keeps them");
  if (self->rules.repeats == REPEATS_SUM && self->store.count > self->graph.entries)
    flow_warn(actor, "repeated edges were kept once, since a .sg file holds no sums; .npz does");
  if (self->edges && self->rules.renumber)
    flow_warn(actor, "the ids of the input were left out, since a .sg file holds none; .npz keeps them");
}

static void report(const gatherer *self, levada_actor *actor) {
  flow_count(actor, "edges", self->edges);
  flow_count(actor, "loops", self->loops);
  flow_count(actor, "vertices", self->store.vertices);
  flow_count(actor, "entries", self->graph.entries);
  if (self->edges == 0) flow_warn(actor, "there are no edges, so the graph has no vertices");
  if (self->spare_lines)
    flow_warn(actor, "spare columns were left out on %" PRIu64 " line%s%s; the setting columns picks those to read",
              self->spare_lines, self->spare_lines == 1 ? "" : "s",
              edge_words(self->layout) == 2 ? "" : ", and no weights were read");
  if (self->rules.format == FORMAT_SG)
    warn_of_sg(self, actor);
  else if (self->not_finite)
    flow_warn(actor, "%" PRIu64 " weight%s infinite or NaN", self->not_finite, self->not_finite == 1 ? " is" : "s are");
}

static levada_status write_rows(writing *writer, levada_error *error) {
  gatherer *self = writer->state;
  if (self->rules.renumber) TRY(edge_numbering_finish(&self->numbering, &self->store, writer->actor, error));
  const uint64_t *ids = self->numbering.table.words;
  self->graph = (csr_graph){.actor = writer->actor,
                            .out = writer->output,
                            .undirected = self->rules.undirected,
                            .sums = self->rules.repeats == REPEATS_SUM};
  TRY(edge_order_init(&self->graph.order, &self->store, writer->actor, error));
  TRY(count_entries(writer, ids, error));
  report(self, writer->actor);
  return self->rules.format == FORMAT_SG ? csr_write_sg(&self->graph, error) : csr_write_npz(&self->graph, ids, error);
}

static void close_gatherer(writing *writer) {
  gatherer *self = writer->state;
  edge_order_deinit(&self->graph.order);
  pages_release(&self->store.memory);
  pages_release(&self->numbering.table);
}

static const levada_setting settings[] = {
    FLOW_WRITER_SETTINGS,
    {"format", "auto", "npz for SciPy or sg for GAP; auto is sg for a name that ends in .sg"},
    {"renumber", "false", "Number the vertices that occur from 0, in the order of their ids"},
    {"undirected", "false", "Let each edge go both ways"},
    {"loops", "keep", "An edge from a vertex to itself: keep or drop"},
    {"duplicates", "sum", "An edge that is given more than once: sum, first or refuse"},
    {0}};

const flow_writer edges_writer = {
    .type = FLOW_WRITER("write-csr", "Writes edges as compressed sparse rows, for SciPy or GAP", settings),
    .takes = EDGES_PARSED,
    .state_bytes = sizeof(gatherer),
    .check = check,
    .open = open_gatherer,
    .write = add_chunk,
    .flush = write_rows,
    .close = close_gatherer};
