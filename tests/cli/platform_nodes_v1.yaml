levada_platform: 1
nodes:
  - {gflops: 400, memory_gb: 16, latency_us: 30, gb_per_second: 1.25}
  - {count: 3, gflops: 50, memory_gb: 0.5, latency_us: 100, overhead_us: 20, gb_per_second: 0.125}
