// Pages as one TIFF, or as a folder of them. A file has all its pixels first and all its directories last. Chunks can
// thus be written as they are, and the choice of BigTIFF can wait until the size is known.
#include "engine/base/error.h"
#include "engine/base/settings.h"
#include "workloads/convert/images/folder.h"
#include "workloads/convert/images/tiff_directory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { KEPT_DIRECTORIES = 16, NAME_BYTES = 128 };

// What the journal holds for each chunk in which pages start. Their labels follow.
typedef struct entry {
  uint64_t pixels_at;
  pages_head head;
} entry;

typedef struct tiff_writer {
  bool always_big;
  uint64_t pages;
  page_shape shape;                             // Of the latest page.
  tiff_directory directories[KEPT_DIRECTORIES]; // By the length of the label.
  char *labels;                                 // A copy of one entry's, or of the open file's.
  size_t labels_room;

  output *journal; // For one file. Millions of labels do not fit in memory.
  uint64_t directories_bound;

  folder *folder;
  uint64_t missing_bytes; // Of the open file's pixels.
} tiff_writer;

static const uint8_t zeros[TIFF_HEADER_BYTES];

static levada_status check(const levada_settings *settings, bool *out_seeks, levada_error *error) {
  bool big = false;
  *out_seeks = true;
  return settings_truth(settings, "bigtiff", &big, error);
}

static levada_status open_writer(writing *self, levada_error *error) {
  tiff_writer *writer = self->state;
  TRY(settings_truth(self->settings, "bigtiff", &writer->always_big, error));
  TRY(tiff_load(error));
  if (!self->output) return folder_open(self->path, &writer->folder, error);
  TRY(output_open_scratch(self->output, &writer->journal, error));
  return output_write(self->output, zeros, TIFF_HEADER_BYTES, error);
}

static levada_status reserve_labels(tiff_writer *writer, size_t size_bytes, levada_error *error) {
  if (size_bytes <= writer->labels_room) return LEVADA_OK;
  char *grown = realloc(writer->labels, size_bytes);
  if (!grown) return fail_memory(error, "labels");
  writer->labels = grown;
  writer->labels_room = size_bytes;
  return LEVADA_OK;
}

// Gives the next label of a chunk, which is empty if it has none.
static const char *take_label(const pages_head *head, const char **cursor) {
  if (head->labels_bytes == 0) return "";
  const char *label = *cursor;
  *cursor += strlen(label) + 1;
  return label;
}

static levada_status find_directory(tiff_writer *writer, const char *label, bool big, tiff_directory **out_directory,
                                    levada_error *error) {
  size_t length = strlen(label);
  *out_directory = &writer->directories[length % KEPT_DIRECTORIES];
  return tiff_directory_compose(*out_directory, &writer->shape, length, big, error);
}

static levada_status pad(output *out, size_t unit, levada_error *error) {
  return output_write(out, zeros, round_up(output_offset(out), unit) - output_offset(out), error);
}

static levada_status append_pixels(writing *self, const pages_head *head, const uint8_t *pixels, size_t size_bytes,
                                   levada_error *error) {
  tiff_writer *writer = self->state;
  if (head->starts > 0) {
    if (memcmp(&writer->shape, &head->shape, sizeof head->shape) != 0) TRY(pad(self->output, 8, error));
    writer->shape = head->shape;
    writer->pages += head->starts;
    writer->directories_bound += head->starts * tiff_directory_bound(&head->shape, 0) + head->labels_bytes;
    uint64_t pixels_at = output_offset(self->output);
    TRY(output_write(writer->journal, &pixels_at, sizeof pixels_at, error));
    TRY(output_write(writer->journal, head, pages_lead_bytes(head), error));
  }
  return output_lend(self->output, pixels, size_bytes, error);
}

static levada_status append_directories(writing *self, const entry *run, bool big, bool last, levada_error *error) {
  tiff_writer *writer = self->state;
  writer->shape = run->head.shape;
  const char *labels = writer->labels;
  for (uint32_t i = 0; i < run->head.starts; i++) {
    const char *label = take_label(&run->head, &labels);
    tiff_directory *directory = NULL;
    TRY(find_directory(writer, label, big, &directory, error));
    tiff_directory_stamp(directory, output_offset(self->output), run->pixels_at + i * page_bytes(&writer->shape), label,
                         last && i + 1 == run->head.starts);
    TRY(output_write(self->output, directory->bytes, directory->size_bytes, error));
  }
  return LEVADA_OK;
}

static levada_status finish_file(writing *self, levada_error *error) {
  tiff_writer *writer = self->state;
  TRY(pad(self->output, 2, error));
  const uint64_t first = output_offset(self->output), journal_bytes = output_offset(writer->journal);
  const bool big = writer->always_big || first + writer->directories_bound > UINT32_MAX;
  for (uint64_t at = 0; at < journal_bytes;) {
    entry run;
    TRY(output_read_at(writer->journal, &run, sizeof run, at, error));
    TRY(reserve_labels(writer, run.head.labels_bytes + 1, error));
    if (run.head.labels_bytes > 0)
      TRY(output_read_at(writer->journal, writer->labels, run.head.labels_bytes, at + sizeof run, error));
    at += sizeof run + run.head.labels_bytes;
    TRY(append_directories(self, &run, big, at == journal_bytes, error));
  }
  uint8_t header[TIFF_HEADER_BYTES];
  tiff_header(big, first, header);
  return output_write_at(self->output, header, sizeof header, 0, error);
}

// As 000012-LABEL.tif. Bytes that could mean something to a shell or a file system are written %XX.
static void name_file(uint64_t number, const char *label, char out_name[NAME_BYTES]) {
  int length = snprintf(out_name, NAME_BYTES, "%06" PRIu64 "%s", number, *label ? "-" : "");
  for (; *label && length < NAME_BYTES - (int)sizeof "%XX.tif"; label++) {
    unsigned char byte = *label, letter = byte | 0x20;
    if ((letter >= 'a' && letter <= 'z') || (byte >= '0' && byte <= '9') || byte == '-' || byte == '_')
      out_name[length++] = (char)byte;
    else
      length += snprintf(out_name + length, NAME_BYTES - length, "%%%02X", byte);
  }
  memcpy(out_name + length, ".tif", sizeof ".tif");
}

static levada_status begin_page_file(tiff_writer *writer, const page_shape *shape, const char *label,
                                     levada_error *error) {
  char name[NAME_BYTES];
  name_file(writer->pages++, label, name);
  TRY(reserve_labels(writer, strlen(label) + 1, error));
  memcpy(writer->labels, label, strlen(label) + 1);
  writer->shape = *shape;
  writer->missing_bytes = page_bytes(shape);
  return folder_begin_file(writer->folder, name, error);
}

// Adds the header to a page's first pixels and the directory to its last, so that a small file takes one call.
static levada_status continue_page_file(tiff_writer *writer, const uint8_t *pixels, size_t size_bytes,
                                        levada_error *error) {
  const uint64_t whole = page_bytes(&writer->shape), at = TIFF_HEADER_BYTES + round_up(whole, 2);
  const bool big = writer->always_big || at + tiff_directory_bound(&writer->shape, strlen(writer->labels)) > UINT32_MAX;
  uint8_t header[TIFF_HEADER_BYTES];
  tiff_header(big, at, header);
  struct iovec pieces[4] = {{header, writer->missing_bytes == whole ? sizeof header : 0}, {(void *)pixels, size_bytes}};
  writer->missing_bytes -= size_bytes;
  if (writer->missing_bytes > 0) return folder_write(writer->folder, pieces, 2, error);
  tiff_directory *directory = NULL;
  TRY(find_directory(writer, writer->labels, big, &directory, error));
  tiff_directory_stamp(directory, at, TIFF_HEADER_BYTES, writer->labels, true);
  pieces[2] = (struct iovec){(void *)zeros, whole % 2};
  pieces[3] = (struct iovec){directory->bytes, directory->size_bytes};
  TRY(folder_write(writer->folder, pieces, 4, error));
  return folder_end_file(writer->folder, error);
}

static levada_status write_pages(writing *self, const levada_chunk *chunk, levada_error *error) {
  tiff_writer *writer = self->state;
  const pages_head *head = (const pages_head *)chunk_view(chunk);
  const uint8_t *pixels = chunk_view(chunk) + pages_lead_bytes(head);
  const size_t size_bytes = chunk->size_bytes - pages_lead_bytes(head);
  if (self->output) return append_pixels(self, head, pixels, size_bytes, error);
  if (head->starts == 0) return continue_page_file(writer, pixels, size_bytes, error);
  const char *labels = (const char *)(head + 1);
  const size_t each = size_bytes / head->starts;
  for (uint32_t i = 0; i < head->starts; i++) {
    TRY(begin_page_file(writer, &head->shape, take_label(head, &labels), error));
    TRY(continue_page_file(writer, pixels + i * each, each, error));
  }
  return LEVADA_OK;
}

static levada_status flush(writing *self, levada_error *error) {
  tiff_writer *writer = self->state;
  if (writer->pages == 0)
    return levada_fail(error, LEVADA_INVALID, "%s holds no image, and a TIFF needs at least one", self->source);
  flow_count(self->actor, "images", writer->pages);
  return self->output ? finish_file(self, error) : LEVADA_OK;
}

static levada_status commit_folder(writing *self, levada_error *error) {
  return folder_commit(((tiff_writer *)self->state)->folder, error);
}

static void close_writer(writing *self) {
  tiff_writer *writer = self->state;
  for (size_t i = 0; i < KEPT_DIRECTORIES; i++) tiff_directory_deinit(&writer->directories[i]);
  if (writer->journal) output_close(writer->journal);
  folder_close(writer->folder);
  free(writer->labels);
}

static const levada_setting settings[] = {
    FLOW_WRITER_SETTINGS,
    {"bigtiff", "false", "Write BigTIFF even if the file stays under 4 GiB"},
    {NULL},
};

const flow_writer write_tiff = {
    FLOW_WRITER("write-tiff", "Writes pages as one TIFF, or one each if the path ends in a slash", settings),
    .takes = PAGES,
    .state_bytes = sizeof(tiff_writer),
    .check = check,
    .open = open_writer,
    .write = write_pages,
    .flush = flush,
    .commit_folder = commit_folder,
    .close = close_writer,
};
