#include "workloads/infer/arguments.h"

#include "engine/base/error.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct argument {
  const char *path;
  size_t input; // `input_count` unless it is named.
} argument;

static const char *name_of(const network *net, size_t index) { return onnx_model_input(net->model, index)->name; }

// Adds the model's inputs to the message in `error`.
static levada_status list_inputs(const network *net, levada_error *error) {
  text names = {0};
  for (size_t i = 0; i < net->input_count; i++) text_append(&names, "%s'%.80s'", i ? ", " : "", name_of(net, i));
  if (error && names.length)
    levada_fail(error, LEVADA_INVALID, "%s: %s takes %s", error->message, net->path, names.data);
  else if (error)
    levada_fail(error, LEVADA_INVALID, "%s: %s takes no input", error->message, net->path);
  text_deinit(&names);
  return LEVADA_INVALID;
}

// A name and a path may both hold '=', so the model's names decide, and then the files that exist.
static levada_status parse(const network *net, const char *word, argument *out_argument, levada_error *error) {
  *out_argument = (argument){word, net->input_count};
  for (size_t i = 0; i < net->input_count; i++) {
    size_t length = strlen(name_of(net, i));
    if (strncmp(word, name_of(net, i), length) == 0 && word[length] == '=' && word + length >= out_argument->path)
      *out_argument = (argument){word + length + 1, i};
  }
  const char *equals = strchr(word, '=');
  if (!equals || access(out_argument->path, F_OK) == 0) return LEVADA_OK;
  if (access(word, F_OK) == 0) *out_argument = (argument){word, net->input_count};
  if (out_argument->path != word || access(equals + 1, F_OK) != 0 || access(word, F_OK) == 0) return LEVADA_OK;
  levada_fail(error, LEVADA_INVALID, "there is no input '%.*s'", (int)(equals - word), word);
  return list_inputs(net, error);
}

static void give(supply *taker, feed *opened) { *taker = (supply){opened, .origin = opened->name}; }

// Pictures join those before them, unless the words are so few that each must be an input of its own.
static levada_status take(levada_flow *flow, network *net, const argument *word, bool gathers, size_t *previous,
                          levada_error *error) {
  bool named = word->input < net->input_count;
  const feed *before = net->supplies[named ? word->input : *previous].feed;
  if (before && before->pictures && (named || gathers) && album_takes(word->path)) {
    *previous = named ? word->input : *previous;
    return album_add(before->pictures, word->path, error);
  }
  size_t index = named ? word->input : 0;
  while (!named && index < net->input_count && (net->supplies[index].feed || net->supplies[index].origin)) index++;
  if (named && before)
    return levada_fail(error, LEVADA_INVALID, "the input '%.80s' is given both %.300s and %.300s: keep one",
                       name_of(net, index), before->name, word->path);
  feed *opened = NULL;
  levada_status status = feed_open(word->path, &opened, error);
  TRY(flow_own(flow, opened, feed_destroy, error));
  TRY(status);
  if (index == net->input_count) {
    levada_fail(error, LEVADA_INVALID, "%.300s is one input too many", word->path);
    return list_inputs(net, error);
  }
  give(&net->supplies[index], opened);
  *previous = index;
  return opened->pictures ? LEVADA_OK : flow_note_file(flow, name_of(net, index), word->path, true, error);
}

static levada_status take_all(levada_flow *flow, network *net, const char *const *words, argument *parsed, size_t count,
                              levada_error *error) {
  for (size_t w = 0; w < count; w++) {
    TRY(parse(net, words[w], &parsed[w], error));
    if (parsed[w].input < net->input_count) net->supplies[parsed[w].input].origin = parsed[w].path;
  }
  size_t previous = net->input_count;
  for (size_t w = 0; w < count; w++) TRY(take(flow, net, &parsed[w], count > net->input_count, &previous, error));
  for (size_t i = 0; i < net->input_count; i++) {
    if (net->supplies[i].feed) continue;
    levada_fail(error, LEVADA_INVALID, "the input '%.80s' has no file", name_of(net, i));
    return list_inputs(net, error);
  }
  return LEVADA_OK;
}

static levada_status make_up(levada_flow *flow, network *net, size_t index, levada_error *error) {
  feed *made = NULL;
  levada_status status = feed_create("made-up data", &(levada_shape){0}, NULL, &made, error);
  TRY(flow_own(flow, made, feed_destroy, error));
  if (status == LEVADA_OK) give(&net->supplies[index], made);
  return status;
}

levada_status arguments_take(levada_flow *flow, network *net, const char *const *words, size_t count,
                             levada_error *error) {
  for (size_t i = 0; !count && i < net->input_count; i++) TRY(make_up(flow, net, i, error));
  if (!count) return LEVADA_OK;
  argument *parsed = calloc(count, sizeof *parsed);
  levada_status status = parsed ? take_all(flow, net, words, parsed, count, error) : fail_memory(error, "the inputs");
  free(parsed);
  return status;
}
