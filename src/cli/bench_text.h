// The rows of `levada bench` as text: a table for each kind.
#ifndef LEVADA_CLI_BENCH_TEXT_H
#define LEVADA_CLI_BENCH_TEXT_H

#include "cli/cli.h"

// Starts a new table, after the legend of the last, if the `earlier` rows end with another kind. Notes wait.
void bench_print_row(const json_t *earlier, const json_t *row);

// The last legend and the notes, and if all went well the verdict.
void bench_print_end(const json_t *rows, bool complete);

#endif
