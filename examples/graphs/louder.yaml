# A kernel file between catalogue actors: makes 16-bit sound louder, and clips it.
#
#   levada run examples/graphs/louder.yaml --set out=louder.npy --set gain=3
levada_graph: 1
parameters:
  in: chirp.raw
  out:
  gain: 2
actors:
  read:
    actor: read-fixed
    settings: {path: $in}
  float:
    actor: fixed-to-float
  louder:
    kernel: louder.cl
    inputs: {in: f32}
    outputs: {out: f32}
    constants: {gain: $gain}
  write:
    actor: write-float
    settings: {path: $out}
channels:
  - read -> float -> louder -> write
