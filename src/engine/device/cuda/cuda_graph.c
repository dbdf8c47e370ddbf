// A recording is the stream's work, captured as a CUDA graph.
#include "engine/device/cuda/cuda_backend.h"

// The stricter modes would refuse allocations and waits that concern other queues.
static levada_status begin(levada_device *device, levada_error *error) {
  return CUDA_CALL(error, StreamBeginCapture, cuda_enter(device)->stream, CU_STREAM_CAPTURE_MODE_RELAXED);
}

static levada_status end(device_recording *recording, levada_error *error) {
  const cuda_queue *queue = cuda_enter(recording->device);
  CUgraph graph = NULL;
  TRY(CUDA_CALL(error, StreamEndCapture, queue->stream, &graph));
  CUgraphExec executable = NULL;
  levada_status status = CUDA_CALL(error, GraphInstantiateWithFlags, &executable, graph, 0);
  cuda.GraphDestroy(graph);
  TRY(status);
  recording->native = executable;
  return CUDA_CALL(error, GraphUpload, executable, queue->stream); // Or the first replay would pay for it.
}

static levada_status replay(device_recording *recording, levada_error *error) {
  return CUDA_CALL(error, GraphLaunch, recording->native, cuda_enter(recording->device)->stream);
}

static void release(device_recording *recording) {
  cuda_enter(recording->device);
  cuda.GraphExecDestroy(recording->native);
}

const recording_ops cuda_recording_ops = {begin, end, replay, release};
