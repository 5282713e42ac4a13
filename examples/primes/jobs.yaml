# Counts the primes below a billion, in ten pieces, and checks the total.
# Commands run in the directory where you typed `gridlark run`: here, the project's root.
jobs:
  - name: base
    run: node examples/primes/primes.js base gridlark-runs/primes
    time: 10s

  - name: sieve
    run: node examples/primes/primes.js sieve gridlark-runs/primes $GRIDLARK_TASK
    array: 0-9
    after: [base]
    memory: 200M
    time: 20s

  # What this job waits for inherits its deadline.
  - name: total
    run: node examples/primes/primes.js total gridlark-runs/primes
    after: [sieve]
    time: 5s
    deadline: 30s
