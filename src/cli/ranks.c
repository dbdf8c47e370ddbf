// Under mpirun, rank 0 runs the command and the others serve it.
#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// As argp does, takes "--flag VALUE", "--flag=VALUE", and a start of the flag that is at least `least` long.
static const char *value_of(char **words, const char *flag, size_t least) {
  size_t length = strcspn(*words, "=");
  if (length < least || strncmp(*words, flag, length) != 0) return NULL;
  return (*words)[length] ? *words + length + 1 : words[1];
}

static levada_status set_feature(cli *app, const char *pair, levada_error *error) {
  size_t length = strcspn(pair, "=");
  char key[80];
  snprintf(key, sizeof key, "feature.%.*s", (int)length, pair);
  return pair[length] ? levada_settings_set(app->options, key, pair + length + 1, error) : LEVADA_OK;
}

// The rest of the command line is rank 0's to judge, so that a mistake is reported once.
static levada_status read_own_flags(cli *app, char **words, levada_error *error) {
  static const struct {
    const char *flag;
    size_t least;
  } own[] = {{"--device", 3}, {"--threads", 4}, {"--transfer", 6}};
  levada_status status = LEVADA_OK;
  for (; status == LEVADA_OK && *words && strcmp(*words, "--") != 0; words++) {
    const char *module = value_of(words, "--load", 4);
    if (module) status = levada_catalogue_load(app->catalogue, module, error);
    const char *feature = value_of(words, "--feature", 4);
    if (feature) status = set_feature(app, feature, error);
    for (size_t i = 0; status == LEVADA_OK && i < sizeof own / sizeof *own; i++)
      if (value_of(words, own[i].flag, own[i].least))
        status = levada_settings_set(app->options, own[i].flag + 2, value_of(words, own[i].flag, own[i].least), error);
  }
  return status;
}

static void stop_cluster(void *unused) {
  (void)unused;
  levada_cluster_stop();
}

bool ranks_serve(cli *app, char **argv, int *out_status) {
  levada_error error;
  size_t rank = 0;
  levada_status status = levada_cluster_join(app->catalogue, &rank, &error);
  if (status == LEVADA_OK && rank == 0) {
    atexit(levada_cluster_leave); // Bad usage and --help end the program from within argp.
    return false;
  }
  if (status == LEVADA_OK) status = read_own_flags(app, argv + 1, &error);
  if (status == LEVADA_OK) {
    terminal_catch_signals(stop_cluster, NULL);
    status = levada_cluster_serve(app->options, &error);
  }
  if (status == LEVADA_OK)
    levada_cluster_leave();
  else if (rank)
    fprintf(stderr, "levada: rank %zu: %s\n", rank, error.message);
  else
    fprintf(stderr, "levada: %s\n", error.message);
  *out_status = status == LEVADA_OK ? EXIT_DONE : EXIT_FAILED;
  return true;
}
