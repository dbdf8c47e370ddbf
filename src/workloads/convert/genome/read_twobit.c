// read-2bit: the records of a 2bit file, in the order of its index, as pieces in planes.
#include "engine/base/error.h"
#include "engine/base/settings.h"
#include "engine/base/sizes.h"
#include "workloads/convert/genome/twobit_file.h"

#include <string.h>

typedef struct twobit_reader {
  twobit_file file;
  bool mask;
  uint32_t given; // Of the bases of the file's current record.
  uint64_t bases;
} twobit_reader;

// A chunk ends once its bases, headers or pieces have filled their part of it.
typedef struct twobit_layout {
  size_t most_bases, groups, headers_at, most_headers_bytes, pieces_at, most_pieces;
} twobit_layout;

static twobit_layout layout_for(size_t chunk_bytes) {
  twobit_layout layout = {.most_bases = 4 * chunk_bytes,
                          .groups = divide_up(4 * chunk_bytes, GROUP_BASES),
                          .most_headers_bytes = chunk_bytes / 8 + 1,
                          .most_pieces = chunk_bytes / 128 + 1};
  layout.headers_at = sizeof(twobit_head) + layout.groups * GROUP_BYTES;
  layout.pieces_at = round_up(layout.headers_at + layout.most_headers_bytes + TWOBIT_MOST_NAME_BYTES + 1, 8);
  return layout;
}

static levada_status measure(const levada_settings *settings, size_t chunk_bytes, size_t *out_room,
                             levada_error *error) {
  twobit_layout layout = layout_for(chunk_bytes);
  *out_room = layout.pieces_at + layout.most_pieces * sizeof(twobit_piece);
  bool mask;
  return settings_truth(settings, "mask", &mask, error);
}

static levada_status open_twobit(reading *self, levada_error *error) {
  twobit_reader *reader = self->state;
  TRY(settings_truth(self->settings, "mask", &reader->mask, error));
  return twobit_open(&reader->file, self->input, error);
}

static bool has_more(const twobit_reader *reader) {
  return reader->given < reader->file.bases || reader->file.taken < reader->file.records;
}

// Goes on to the next record, and gives the size of its header line.
static levada_status begin_record(twobit_reader *reader, uint8_t *header, uint32_t *out_size, levada_error *error) {
  const twobit_file *file = &reader->file;
  TRY(twobit_take_record(&reader->file, error));
  reader->given = 0;
  reader->bases += file->bases;
  header[0] = '>';
  memcpy(header + 1, file->name, file->name_bytes);
  header[1 + file->name_bytes] = '\n';
  *out_size = file->name_bytes + 2;
  return LEVADA_OK;
}

static levada_status read_twobit(reading *self, levada_chunk *chunk, bool *out_ended, levada_error *error) {
  twobit_reader *reader = self->state;
  twobit_file *file = &reader->file;
  *out_ended = !has_more(reader);
  if (*out_ended) {
    flow_count(self->actor, "records", file->records);
    flow_count(self->actor, "bases", reader->bases);
    return LEVADA_OK;
  }
  const twobit_layout layout = layout_for(self->chunk_bytes);
  twobit_head *head = (twobit_head *)chunk_bytes(chunk);
  *head = (twobit_head){layout.groups, layout.headers_at, layout.pieces_at};
  twobit_piece *pieces = (twobit_piece *)(chunk_bytes(chunk) + layout.pieces_at);
  const planes to = planes_at(head + 1, layout.groups, 0);
  memset(to.flags[0], 0, RUN_KINDS * layout.groups * GROUP_FLAG_BYTES);

  size_t place = 0, headers_bytes = 0;
  while (has_more(reader) && place < layout.most_bases && head->pieces < layout.most_pieces &&
         headers_bytes < layout.most_headers_bytes) {
    twobit_piece piece = {.header_at = headers_bytes, .first = place};
    if (reader->given == file->bases)
      TRY(begin_record(reader, chunk_bytes(chunk) + layout.headers_at + headers_bytes, &piece.header_bytes, error));
    piece.before = reader->given;
    piece.bases = size_min(file->bases - reader->given, layout.most_bases - place);
    TRY(twobit_take_bases(file, piece.before, piece.bases, to, place, error));
    reader->given += piece.bases;
    piece.ends = reader->given == file->bases;
    pieces[head->pieces++] = piece;
    place += round_up(piece.bases, 4);
    headers_bytes += piece.header_bytes;
  }
  if (!reader->mask) memset(to.flags[RUNS_LOWER], 0, layout.groups * GROUP_FLAG_BYTES);
  chunk->size_bytes = layout.pieces_at + head->pieces * sizeof *pieces;
  return LEVADA_OK;
}

static const levada_setting settings[] = {FLOW_READER_SETTINGS, {"mask", "true", "Keep lower case"}, {0}};

const flow_reader genome_read_twobit = {.type =
                                            FLOW_READER("read-2bit", "Reads the records of a UCSC 2bit file", settings),
                                        .gives = GENOME_TWOBIT_PIECES,
                                        .state_bytes = sizeof(twobit_reader),
                                        .measure = measure,
                                        .open = open_twobit,
                                        .read = read_twobit};
