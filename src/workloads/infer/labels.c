#include "workloads/infer/labels.h"

#include "engine/base/error.h"
#include "workloads/flow/actors.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_MIB = 16 };

static const char blanks[] = " \t", digits[] = "0123456789";

void labels_destroy(void *whole) {
  labels *self = whole;
  if (!self) return;
  free(self->names);
  free(self->text);
  free(self);
}

static levada_status read_text(labels *self, input *file, levada_error *error) {
  size_t most_bytes = (size_t)MOST_MIB << 20, size = 0;
  const char *path = input_name(file);
  self->text = malloc(most_bytes + 1);
  if (!self->text) return fail_memory(error, path);
  TRY(input_begin_text(file, error));
  TRY(input_read(file, self->text, most_bytes + 1, &size, error));
  if (size > most_bytes || memchr(self->text, 0, size))
    return levada_fail(error, LEVADA_INVALID,
                       "%s is not a list of labels: expected text of at most %d MiB, with no null byte", path,
                       MOST_MIB);
  self->text[size] = '\0';
  return LEVADA_OK;
}

// Ends the line at `*next` and moves past it. Null after the last.
static char *take_line(char **next) {
  char *start = *next, *end = start + strcspn(start, "\r\n");
  if (!*start) return NULL;
  *next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
  while (end > start && strchr(blanks, end[-1])) end--;
  *end = '\0';
  return start + strspn(start, blanks);
}

// ImageNet's lists put WordNet's id first, as in "n01440764 tench".
static const char *after_synset(const char *line) {
  bool marked = line[0] == 'n' && strspn(line + 1, digits) == 8 && line[9] && strchr(blanks, line[9]);
  return marked ? line + 9 + strspn(line + 9, blanks) : line;
}

// Blank lines are left out, unless the count comes right only with them: they are then classes without a name.
static levada_status split(labels *self, const char *path, size_t classes, levada_error *error) {
  self->names = calloc(2 * classes + 1, sizeof *self->names);
  if (!self->names) return fail_memory(error, path);
  const char **with_blanks = self->names + classes;
  size_t lines = 0, last_named = 0;
  for (char *next = self->text, *line = NULL; (line = take_line(&next)); lines++) {
    json_t *valid = json_string(line);
    json_decref(valid);
    if (!valid)
      return levada_fail(error, LEVADA_INVALID, "%s:%zu: '%s' is not UTF-8: save the file as that", path, lines + 1,
                         flow_quote(line, strlen(line)).text);
    if (lines < classes) with_blanks[lines] = after_synset(line);
    if (!*line) continue;
    if (self->count < classes) self->names[self->count] = after_synset(line);
    self->count++;
    last_named = lines + 1;
  }
  if (self->count == classes) return LEVADA_OK;
  if (last_named != classes)
    return levada_fail(error, LEVADA_INVALID,
                       "%s has %zu label%s, but the model scores %zu classes: expected one a line", path, self->count,
                       self->count == 1 ? "" : "s", classes);
  memcpy(self->names, with_blanks, classes * sizeof *self->names);
  self->count = classes;
  return LEVADA_OK;
}

levada_status labels_read(const char *path, size_t classes, labels **out_labels, levada_error *error) {
  labels *self = *out_labels = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, path);
  input *file = NULL;
  TRY(input_open(path, true, &file, error));
  levada_status status = read_text(self, file, error);
  input_close(file);
  return status == LEVADA_OK ? split(self, path, classes, error) : status;
}
