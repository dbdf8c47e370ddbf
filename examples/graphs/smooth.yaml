# A CAL actor between catalogue actors and a kernel: makes 16-bit sound louder, and then smooths it.
#
#   levada run examples/graphs/smooth.yaml --set out=smooth.npy --set rate=0.1
levada_graph: 1
parameters:
  in: chirp.raw
  out:
  rate: 0.25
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
    constants: {gain: 2}
  smooth:
    cal: Smooth.cal
    settings: {RATE: $rate}
  write:
    actor: write-float
    settings: {path: $out}
channels:
  - read -> float -> louder -> smooth -> write
