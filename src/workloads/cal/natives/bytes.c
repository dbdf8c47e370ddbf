// The natives that write plain bytes to the output, or compare them with the reference.
#include "engine/base/error.h"
#include "workloads/cal/natives/builtin.h"

static levada_status open_output(native_call *call) {
  output *to = NULL;
  return world_output(call->world, &to, call->error);
}

levada_status native_write_bytes(native_call *call) {
  output *to = NULL;
  TRY(world_output(call->world, &to, call->error));
  call->world->job.written_bytes += call->caller->written_bytes;
  return to ? output_write(to, call->caller->written, call->caller->written_bytes, call->error) : LEVADA_OK;
}

static levada_status close_and_exit(native_call *call) { return native_exit(call, 0); }

static levada_status open_reference(native_call *call) {
  tape *reference = NULL;
  return world_reference(call->world, &reference, call->error);
}

static levada_status compare(native_call *call, const uint8_t *data, size_t size_bytes) {
  tape *reference = NULL;
  TRY(world_reference(call->world, &reference, call->error));
  if (!reference) return LEVADA_OK;
  if (!tape_left(reference) && world_repeats(call->world)) reference->offset = 0;
  if (size_bytes > tape_left(reference))
    return levada_fail(call->error, LEVADA_FAILED, "the network gives more than the %ju bytes of %s",
                       (uintmax_t)reference->size_bytes, tape_name(reference));
  size_t same = 0;
  uint8_t other = 0;
  TRY(tape_match(reference, data, size_bytes, &same, &other, call->error));
  call->world->job.compared_bytes += same;
  if (same == size_bytes) return LEVADA_OK;
  return levada_fail(call->error, LEVADA_FAILED, "the byte at offset %ju is %d, but %s has %d",
                     (uintmax_t)reference->offset, data[same], tape_name(reference), other);
}

static levada_status compare_list(native_call *call) {
  TRY(native_check_room(call, 0, call->operands[1].integer));
  return compare(call, call->operands[0].list, (size_t)call->operands[1].integer);
}

static levada_status compare_byte(native_call *call) {
  return compare(call, &(uint8_t){(uint8_t)call->operands[0].integer}, 1);
}

const builtin byte_builtins[] = {
    {"Writer_init", "", "", open_output},
    {"Writer_write", "i", "", native_write_bytes},
    {"Writer_close", "", "", close_and_exit},
    {"compare_init", "", "", open_reference},
    {"compare_NBytes", "bi", "", compare_list},
    {"compare_NBytesNext", "bii", "", compare_list},
    {"compare_readByte", "i", "", compare_byte},
    {"compare_close", "", ""},
    {"audio_initAudioFormat", "iii", "", open_output},
    {"audio_receive", "i", "", native_write_bytes},
    {"audio_bufferFull", "", "i"},
    {"audio_play", "", ""},
    {"audio_close", "", ""},
    {NULL},
};
