#include "engine/run/cluster/server.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/run/cluster/leg.h"
#include "engine/run/cluster/outpost.h"
#include "engine/run/cluster/post.h"
#include "engine/run/cluster/roster.h"
#include "engine/run/planner/survey.h"
#include "engine/run/spin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct server {
  const levada_catalogue *catalogue;
  const levada_settings *options;
  leg *legs;
  outpost *outposts;
} server;

static void reply(uint64_t topic, const void *data, size_t size_bytes) {
  letter *mail = letter_create(LETTER_REPLY, topic, size_bytes);
  letter_write(mail, data, size_bytes);
  post_send(0, mail);
}

// The ranks of a host take its accelerators in turn. NVIDIA's cards are listed again under OpenCL.
static void find_accelerator(server_offer *offer) {
  platform *here = malloc(sizeof *here);
  levada_error broken;
  if (here) survey_accelerators(here, false, &broken);
  size_t turn = roster_member(post_rank())->seat;
  for (size_t d = 1; here && d < here->count && !offer->found; d++) {
    const platform_device *device = &here->devices[d];
    bool again = device->address.backend == DEVICE_OPENCL && here->devices[1].address.backend == DEVICE_CUDA;
    offer->found = strcmp(device->kind, "gpu") == 0 && !again && turn-- == 0;
    if (offer->found) offer->device = device->address;
  }
  free(here);
}

static levada_status answer_inquiry(const server *self, letter *mail, levada_error *error) {
  const bool *looks = letter_read(mail, sizeof *looks);
  const char *named = levada_settings_get(self->options, "device");
  server_offer offer = {named && strcmp(named, "auto") != 0, .cores = roster_member(post_rank())->cores};
  int64_t threads = INT32_MAX;
  if (levada_settings_get(self->options, "threads"))
    TRY(levada_settings_integer(self->options, "threads", 1, INT32_MAX, &threads, error));
  offer.cores = size_min(offer.cores, (size_t)threads);
  if (offer.named) TRY(device_parse(named, &offer.device, error));
  if (!offer.named && looks && *looks) find_accelerator(&offer);
  device_info about;
  TRY(device_find(offer.device, &about, error));
  snprintf(offer.name, sizeof offer.name, "%s", about.name);
  offer.device_bytes = (double)about.memory_bytes;
  reply(mail->head->topic, &offer, sizeof offer);
  return LEVADA_OK;
}

static leg **find_leg(server *self, uint64_t topic) {
  leg **at = &self->legs;
  while (*at && (*at)->topic != topic) at = &(*at)->next;
  return at;
}

static void drop_leg(leg **at) {
  leg *gone = *at;
  if (gone) *at = gone->next;
  leg_destroy(gone);
}

static levada_status admit(const server *self, leg *host, letter *mail, levada_error *error) {
  TRY(leg_admit(host, mail, self->catalogue, error));
  if (host->guest_count < host->head->actor_count) return LEVADA_OK;
  TRY(leg_start(host, self->options, error));
  if (!host->head->trial) reply(host->topic, NULL, 0);
  return LEVADA_OK;
}

// Rank 0 may leave once it has every answer, so what this rank sent to others must have gone by then.
static void drop(server *self, uint64_t topic) {
  drop_leg(find_leg(self, topic));
  outpost_close(&self->outposts, topic);
  post_discard((post_filter){letter_bit(LETTER_ACTOR) | letter_bit(LETTER_ITEM) | letter_bit(LETTER_HALO) |
                                 letter_bit(LETTER_LEG),
                             POST_ANY, topic});
  post_drain(0);
  letters_trim();
  post_send(0, letter_create(LETTER_DROPPED, topic, 0));
}

// Takes the letter. One for a leg that has failed, or was dropped, is thrown away.
static levada_status handle(server *self, letter *mail, levada_error *error) {
  uint64_t topic = mail->head->topic;
  leg **at = find_leg(self, topic);
  levada_status status = LEVADA_OK;
  switch (mail->head->kind) {
  case LETTER_LEG: return leg_create(mail, at, error);
  case LETTER_ACTOR:
    if (*at && !(*at)->job) return admit(self, *at, mail, error);
    break;
  case LETTER_ITEM:
    if (*at && (*at)->job) return leg_run(*at, mail, error);
    break;
  case LETTER_OUTPOST:
    post_send(0, outpost_answer(&self->outposts, mail, self->catalogue, self->options));
    return LEVADA_OK;
  case LETTER_PING: reply(topic, &(uint64_t){clock_ns()}, sizeof(uint64_t)); break;
  case LETTER_INQUIRY: status = answer_inquiry(self, mail, error); break;
  case LETTER_DROP: drop(self, topic); break;
  default: break;
  }
  letter_recycle(mail);
  return status;
}

// A drop overtakes the items that it makes needless.
static letter *next_letter(void) {
  uint32_t kinds = 0;
  for (letter_kind kind = LETTER_DISMISS; kind <= LETTER_DROP; kind++) kinds |= letter_bit(kind);
  post_filter drops = {letter_bit(LETTER_DROP), 0};
  post_haste haste = post_rank() ? POST_EAGER : POST_CALM;
  return post_receive(post_holds(drops) ? drops : (post_filter){kinds, POST_ANY}, UINT64_MAX, haste);
}

levada_status server_run(const levada_catalogue *catalogue, const levada_settings *options, levada_error *error) {
  server self = {catalogue, options};
  letter *mail = next_letter();
  for (; mail && mail->head->kind != LETTER_DISMISS; mail = next_letter()) {
    uint64_t topic = mail->head->topic;
    levada_error cause = {0};
    if (handle(&self, mail, &cause) == LEVADA_OK) continue;
    drop_leg(find_leg(&self, topic));
    post_complain(topic, &cause);
  }
  while (self.legs) drop_leg(&self.legs);
  outpost_close(&self.outposts, 0);
  if (!mail) return post_status(error);
  letter_recycle(mail);
  return LEVADA_OK;
}

struct server_thread {
  pthread_t thread;
  const levada_settings *options;
};

static void *serve(void *context) {
  server_run(roster_catalogue(), ((server_thread *)context)->options, NULL);
  return NULL;
}

levada_status server_start(const levada_settings *options, server_thread **out_thread, levada_error *error) {
  server_thread *self = *out_thread = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "a thread");
  self->options = options;
  int cause = thread_start(&self->thread, serve, self);
  if (!cause) return LEVADA_OK;
  free(self);
  *out_thread = NULL;
  return levada_fail(error, LEVADA_NO_MEMORY, "cannot start a thread: %s", strerror(cause));
}

void server_stop(server_thread *thread) {
  if (!thread) return;
  post_send(0, letter_create(LETTER_DISMISS, 0, 0));
  pthread_join(thread->thread, NULL);
  free(thread);
}
