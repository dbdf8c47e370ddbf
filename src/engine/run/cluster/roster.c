// Joining and leaving a cluster.
#include "engine/run/cluster/roster.h"

#include "engine/base/cache.h"
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/cpu/cpu.h"
#include "engine/plan/cluster/spread.h"
#include "engine/run/cluster/mpi.h"
#include "engine/run/cluster/post.h"
#include "engine/run/cluster/server.h"
#include "engine/run/planner/survey.h"

#include <levada/cluster.h>

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Raise it with any change to what a letter holds.
enum { PROTOCOL = 1 };

static member members[SPREAD_MAX_NODES];
static const levada_catalogue *own_catalogue;
static bool joined;

static uint64_t hash_cpu_set(void) {
  cpu_set_t set;
  uint64_t hash = 0;
  if (sched_getaffinity(0, sizeof set, &set) != 0) return hash;
  for (size_t core = 0; core < CPU_SETSIZE; core++) hash = hash * 1000003 + (CPU_ISSET(core, &set) != 0);
  return hash;
}

static void introduce(member *self) {
  *self = (member){.layout = PROTOCOL << 8 | sizeof(size_t),
                   .cpu_set = hash_cpu_set(),
                   .cores = cpu_cores(),
                   .neighbours = 1,
                   .rivals = 1,
                   .memory_bytes = (double)cpu_memory_bytes()};
  snprintf(self->version, sizeof self->version, "%s", levada_version());
  FILE *boot = fopen("/proc/sys/kernel/random/boot_id", "re");
  if (!boot || !fgets(self->host, sizeof self->host, boot)) gethostname(self->host, sizeof self->host - 1);
  if (boot) fclose(boot);
  text stamp = {0};
  survey_stamp_host(&stamp);
  cache_key key = cache_key_of("", (const char *[]){stamp.data ? stamp.data : "", NULL});
  snprintf(self->stamp, sizeof self->stamp, "%llx", (unsigned long long)key.low);
  text_deinit(&stamp);
}

static void share_out(size_t count) {
  for (member *self = members; self < members + count; self++) {
    size_t turn = 0;
    for (const member *other = members; other < members + count; other++) {
      if (other == self || strcmp(other->host, self->host) != 0) continue;
      self->neighbours++;
      self->seat += other < self;
      self->rivals += other->cpu_set == self->cpu_set;
      turn += other->cpu_set == self->cpu_set && other < self;
    }
    self->crowded = self->rivals > self->cores;
    self->cores = size_max(self->cores / self->rivals + (turn < self->cores % self->rivals), 1);
    self->memory_bytes /= (double)self->neighbours;
  }
}

static void greet(size_t to, const member *about) {
  letter *mail = letter_create(LETTER_HELLO, 0, sizeof *about);
  letter_write(mail, about, sizeof *about);
  post_send(to, mail);
}

static levada_status hear(size_t from, member *out_about, levada_error *error) {
  letter *mail = post_receive((post_filter){letter_bit(LETTER_HELLO), from}, UINT64_MAX, POST_EAGER);
  if (!mail) return post_status(error);
  const member *about = letter_read(mail, sizeof *about), *own = &members[post_rank()];
  bool same = about && about->layout == own->layout && strcmp(about->version, own->version) == 0;
  if (same) *out_about = *about;
  letter_recycle(mail);
  if (same) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID, "rank %zu runs another Levada than %s: install the same on every node",
                     from, own->version);
}

static levada_status meet(levada_error *error) {
  size_t rank = post_rank(), count = post_size();
  introduce(&members[rank]);
  if (rank) {
    greet(0, &members[rank]);
    return hear(0, &members[rank], error);
  }
  for (size_t peer = 1; peer < count; peer++) TRY(hear(peer, &members[peer], error));
  share_out(count);
  for (size_t peer = 1; peer < count; peer++) greet(peer, &members[peer]);
  return LEVADA_OK;
}

levada_status levada_cluster_join(const levada_catalogue *catalogue, size_t *out_rank, levada_error *error) {
  static bool tried;
  *out_rank = 0;
  bool several = false;
  TRY(mpi_launched(&several, error));
  if (!several) return LEVADA_OK;
  if (tried) return levada_fail(error, LEVADA_INVALID, "a process can join a cluster only once");
  tried = true;
  TRY(post_open(error));
  TRY(meet(error));
  *out_rank = post_rank();
  post_set_crowded(members[*out_rank].crowded);
  own_catalogue = catalogue;
  joined = true;
  return LEVADA_OK;
}

levada_status levada_cluster_serve(const levada_settings *options, levada_error *error) {
  if (!joined || !post_rank()) return levada_fail(error, LEVADA_INVALID, "only a rank above 0 of a cluster can serve");
  return server_run(own_catalogue, options, error);
}

void levada_cluster_stop(void) { post_halt(); }

void levada_cluster_leave(void) {
  if (!joined) return;
  joined = false;
  for (size_t peer = 1; !post_rank() && peer < post_size(); peer++)
    post_send(peer, letter_create(LETTER_DISMISS, 0, 0));
  post_close();
  own_catalogue = NULL;
}

const member *roster_member(size_t rank) {
  if (!joined) introduce(members);
  return &members[rank];
}

const levada_catalogue *roster_catalogue(void) { return own_catalogue; }
bool roster_leads(void) { return joined && !post_rank() && post_size() > 1; }
