// The reader, which cuts an edge list between lines, and the task that starts with it.
#include "engine/base/error.h"
#include "engine/base/random.h"
#include "engine/base/sizes.h"
#include "workloads/convert/edges/edges.h"
#include "workloads/convert/task.h"

#include <inttypes.h>
#include <stdio.h>

static levada_status measure(const levada_settings *settings, size_t chunk_bytes, size_t *out_room,
                             levada_error *error) {
  *out_room = sizeof(edge_head) + size_max(chunk_bytes, EDGES_LONGEST_LINE) + 1;
  return edges_check_layout(settings, error);
}

static levada_status open_list(reading *self, levada_error *error) {
  TRY(input_begin_text(self->input, error));
  return edges_find_layout(self, self->state, error);
}

static levada_status read_lines(reading *self, levada_chunk *chunk, bool *out_ended, levada_error *error) {
  size_t size_bytes;
  TRY(input_lines(self->input, chunk_bytes(chunk) + sizeof(edge_head), self->chunk_bytes,
                  self->room - sizeof(edge_head), &size_bytes, error));
  *(edge_head *)chunk_bytes(chunk) = *(const edge_head *)self->state;
  chunk->size_bytes = sizeof(edge_head) + size_bytes;
  *out_ended = size_bytes == 0;
  return LEVADA_OK;
}

static const levada_setting settings[] = {
    FLOW_READER_SETTINGS,
    {"columns", "auto", "The source, the target and perhaps the weight, by number or name: 1,2 or from,to,km"},
    {"decimal", "auto", "The decimal mark: auto, point or comma"},
    {"skip_lines", "0", "How many lines to pass over at the start"},
    {0}};

const flow_reader edges_reader = {.type = FLOW_READER("read-edgelist", "Reads the lines of an edge list", settings),
                                  .gives = EDGES_TEXT,
                                  .state_bytes = sizeof(edge_head),
                                  .measure = measure,
                                  .open = open_list,
                                  .read = read_lines};

// Edges in no order, about eight to a vertex, laid out as SNAP's files are.
static levada_status make_sample(output *out, uint64_t size_bytes, uint64_t seed, levada_error *error) {
  static const char comment[] = "# FromNodeId\tToNodeId\n";
  TRY(output_write(out, comment, sizeof comment - 1, error));
  uint64_t vertices = size_bytes / 120 + 2, key = random_mix(seed);
  for (uint64_t draw = 0; output_offset(out) < size_bytes; draw += 2) {
    char line[48];
    int length =
        snprintf(line, sizeof line, "%" PRIu64 "\t%" PRIu64 "\n", random_below(random_bits(key, draw), vertices),
                 random_below(random_bits(key, draw + 1), vertices));
    TRY(output_write(out, line, (size_t)length, error));
  }
  return LEVADA_OK;
}

const convert_task task_edgelist = {.from = "edgelist",
                                    .to = "csr",
                                    .from_endings = ".el|.wel|.edges|.edgelist",
                                    .to_endings = ".npz|.sg",
                                    .reader = &edges_reader,
                                    .transform = &edges_transform,
                                    .writer = &edges_writer,
                                    .recognise = edges_recognise,
                                    .make_sample = make_sample};
