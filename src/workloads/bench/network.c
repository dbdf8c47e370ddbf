// A CAL network that counts, scrambles each number, smooths the stream, and writes a checksum that depends on its
// order.
#include "engine/base/error.h"
#include "engine/base/file.h"
#include "workloads/bench/workload.h"

#include <levada/cal.h>

#include <stdlib.h>
#include <unistd.h>

#define ROUNDS 32
#define SPELL(number) #number
#define SPELL_VALUE(name) SPELL(name)
#define INSTANCE(id, class, parameters) "<Instance id='" id "'><Class name='" class "'/>" parameters "</Instance>\n"
#define COUNTED "<Parameter name='COUNT'><Expr kind='Var' name='COUNT'/></Parameter>"
#define CONNECTION(from, to) "<Connection src='" from "' src-port='Out' dst='" to "' dst-port='In'/>\n"

// clang-format off
static const char *const files[][2] = {
    {"Count.cal",
     "actor Count(int COUNT) ==> uint Out:\n"
     "  int sent := 0;\n"
     "  action ==> Out:[sent] guard sent < COUNT do sent := sent + 1; end\n"
     "end\n"},
    {"Scramble.cal",
     "actor Scramble() uint In ==> uint Out:\n"
     "  action In:[n] ==> Out:[x] var uint x := n do\n"
     "    foreach int i in 1 .. " SPELL_VALUE(ROUNDS) " do x := (x ^ (x >> 15)) * 1664525 + 1; end\n"
     "  end\n"
     "end\n"},
    {"Smooth.cal",
     "actor Smooth() uint In ==> uint Out:\n"
     "  uint last := 0;\n"
     "  action In:[x] ==> Out:[mean] var uint mean := (x >> 1) + (last >> 1) do last := x; end\n"
     "end\n"},
    {"Sum.cal",
     "actor Sum(int COUNT) uint In ==>:\n"
     "  @native procedure Writer_init() end\n"
     "  @native procedure Writer_write(uint(size=8) byte) end\n"
     "  int taken := 0;\n"
     "  uint sum := 0;\n"
     "  initialize ==> do Writer_init(); end\n"
     "  action In:[x] ==> do\n"
     "    sum := sum * 33 + x;\n"
     "    taken := taken + 1;\n"
     "    if taken = COUNT then foreach int i in 0 .. 3 do Writer_write((sum >> (8 * i)) & 255); end end\n"
     "  end\n"
     "end\n"},
    {"Top.xdf",
     "<XDF name='Top'><Decl kind='Param' name='COUNT'><Type name='int'/></Decl>\n"
     INSTANCE("count", "Count", COUNTED) INSTANCE("scramble", "Scramble", "") INSTANCE("smooth", "Smooth", "")
     INSTANCE("sum", "Sum", COUNTED)
     CONNECTION("count", "scramble") CONNECTION("scramble", "smooth") CONNECTION("smooth", "sum") "</XDF>\n"},
};
// clang-format on

typedef struct network {
  uint32_t count, expected;
} network;

static uint32_t checksum(uint32_t count) {
  enum { BLOCK = 256 }; // Numbers are scrambled side by side, since one at a time would take seconds.
  uint32_t sum = 0, last = 0, block[BLOCK];
  for (uint32_t first = 0; first < count; first += BLOCK) {
    for (uint32_t i = 0; i < BLOCK; i++) block[i] = first + i + 1;
    for (int round = 0; round < ROUNDS; round++)
      for (size_t i = 0; i < BLOCK; i++) block[i] = (block[i] ^ block[i] >> 15) * 1664525 + 1;
    for (uint32_t i = 0; i < BLOCK && first + i < count; last = block[i++])
      sum = sum * 33 + (block[i] >> 1) + (last >> 1);
  }
  return sum;
}

static levada_status prepare(void *state, const char *folder, workload_size size, levada_error *error) {
  network *self = state;
  self->count = size == WORKLOAD_EMULATED ? 1 << 20 : size == WORKLOAD_CPU ? 1 << 22 : 1 << 24;
  self->expected = checksum(self->count);
  for (size_t i = 0; i < COUNT_OF(files); i++)
    TRY(file_write(workload_file(folder, files[i][0]).text, files[i][1], strlen(files[i][1]), error));
  return LEVADA_OK;
}

static levada_status compare(const network *self, const char *path, levada_error *error) {
  char *bytes = NULL;
  size_t size = 0;
  uint32_t found = 0;
  TRY(file_read(path, sizeof found, &bytes, &size, error));
  for (size_t i = 0; i < size; i++) found |= (uint32_t)(uint8_t)bytes[i] << 8 * i;
  free(bytes);
  unlink(path);
  if (size == sizeof found && found == self->expected) return LEVADA_OK;
  return levada_fail(error, LEVADA_FAILED, "its checksum is %08x, in %zu bytes: expected %08x", found, size,
                     self->expected);
}

static levada_status run(void *state, const char *folder, const levada_settings *options, workload_times *out_times,
                         levada_error *error) {
  const network *self = state;
  workload_path out = workload_file(folder, "sum");
  char count[16];
  snprintf(count, sizeof count, "%u", self->count);
  levada_settings *settings = NULL;
  levada_flow *flow = NULL;
  levada_status status =
      workload_settings(NULL, (const char *[]){"COUNT", count, "output", out.text, NULL}, &settings, error);
  if (status == LEVADA_OK)
    status = levada_cal_load(workload_file(folder, "Top.xdf").text, NULL, 0, NULL, 0, settings, &flow, NULL, error);
  if (status == LEVADA_OK) status = workload_run_flow(flow, options, out_times, error);
  levada_settings_destroy(settings);
  out_times->items = self->count;
  return status == LEVADA_OK ? compare(self, out.text, error) : status;
}

// Only the failure to start a C compiler gives this advice.
static bool lacks_compiler(const levada_error *cause) { return strstr(cause->message, "name one in LEVADA_CC"); }

levada_status bench_network(bench *self, levada_error *error) {
  static const workload cal = {"cal", "tokens", "the stream's checksum equals plain C's", prepare, run, lacks_compiler};
  return workload_report(self, &cal, &(network){0}, error);
}
