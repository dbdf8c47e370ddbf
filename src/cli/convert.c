#include "cli/cli.h"

enum { KEY_FROM = FIRST_COMMAND_KEY + 0x80, KEY_TO };

static const struct argp_option options[] = {
    {"from", KEY_FROM, "FORMAT", 0, "The input's format; by default it is guessed from its content and name"},
    {"to", KEY_TO, "FORMAT", 0, "The output's format; by default the one that the input converts to"},
    {0},
};

static const char help[] = "Converts the file IN, which may be gzip, to OUT; - is a pipe.\v"
                           "Conversions:\n"
                           "  fasta to 2bit, and 2bit to fasta\n"
                           "  ebcdic to text\n"
                           "  fixed to float (.npy or raw)\n"
                           "  idx, optdigits, unipen or fits to tiff (a file each if OUT ends with /)\n"
                           "  plt, gotrack or taxi to csv\n"
                           "  edgelist to csr (.npz or .sg)\n"
                           "'levada actors' lists their readers, transforms and writers, which take the settings.\n\n"
                           "Examples:\n"
                           "  levada convert genome.fa.gz genome.2bit\n"
                           "  levada convert payroll.dat payroll.txt --from ebcdic --set record_length=80\n"
                           "  levada convert sound.raw sound.npy --set bits=24 --set fraction=23\n"
                           "  levada convert genome.2bit - | head";

static error_t parse_flag(int key, char *value, struct argp_state *state) {
  const cli *app = state->input;
  if (key != KEY_FROM && key != KEY_TO) return ARGP_ERR_UNKNOWN;
  return flags_set(state, app->settings, key == KEY_FROM ? "from" : "to", value);
}

const struct argp conversion_argp = {options, parse_flag};

static error_t parse(int key, char *value, struct argp_state *state) {
  return flags_take_words(key, value, state, 2, 2);
}

int convert_files(cli *app, const char *in, const char *out, bool plans) {
  levada_error error = {0};
  levada_flow *flow = NULL;
  levada_status status = levada_flow_convert(in, out, app->settings, &flow, &error);
  return status == LEVADA_OK ? flows_finish(app, flow, plans)
                             : report_failure(app, error.message, refusal_status(status));
}

int command_convert(cli *app, int argc, char **argv) {
  const struct argp_child children[] = {{&conversion_argp, 0, "Formats:", 1}, job_flags[0], job_flags[1], {0}};
  flags_parse(app, &(struct argp){NULL, parse, "IN OUT", help, children}, argc, argv);
  return convert_files(app, app->words[0], app->words[1], false);
}
