// The rows of `levada bench`, as text and as a web page.
#ifndef LEVADA_CLI_BENCH_TABLE_H
#define LEVADA_CLI_BENCH_TABLE_H

#include "cli/cli.h"

#include <stdio.h>

void bench_print_heading(void);
void bench_print_row(const json_t *row);

// What the columns mean, which device won, and whether `auto` found it.
void bench_print_verdict(const json_t *rows);

void bench_write_page(FILE *page, const json_t *rows);

#endif
