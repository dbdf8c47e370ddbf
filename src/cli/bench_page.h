// The rows of `levada bench` as one web page.
#ifndef LEVADA_CLI_BENCH_PAGE_H
#define LEVADA_CLI_BENCH_PAGE_H

#include "cli/cli.h"

#include <stdio.h>

// `rows` has those of every kind (see docs/bench.md), in the order in which they were measured.
void bench_write_page(FILE *file, const json_t *rows);

#endif
