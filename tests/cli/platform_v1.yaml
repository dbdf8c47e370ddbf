levada_platform: 1
devices:
  - id: cpu
    name: "A larger host"
    kind: cpu
    cores: 24
    gflops: 120
    copy_gb_per_second: 25
    wake_us: 40
  - id: "cuda:7"
    name: "<A> & \"card\""
    kind: gpu
    gflops: 50000
    firing_us: 4
    startup_seconds: 0.4
links:
  - {from: cpu, to: cpu, latency_us: 0.4, overhead_us: 0.3, gb_per_second: 6}
  - {from: cpu, to: "cuda:7", transfer: pinned, latency_us: 6, overhead_us: 7, gb_per_second: 12}
  - {from: cpu, to: "cuda:7", transfer: shared, latency_us: 5, gb_per_second: 12}
