sites:
  - name: lab
    pools:
      - { name: ws, count: 2, cpus: 16, memory: 64G, speed: 1.5 }
  - name: campus
    price: 0.02 # per CPU-hour
    bandwidth: 100M
    pools:
      - { name: batch, cpus: 64, memory: 256G }
