#!/bin/sh
# Runs a task for each row of runs.csv, and gives the table back. It needs a broker: gridlark serve --detach
id=$(gridlark submit --parsable --sweep runs.csv --name 'descend {label}' --time 1m \
  --input descend.js --input package.json --output 'fits/{label}.txt' \
  -- node descend.js '{rate}' '{steps}' 'fits/{label}.txt') || exit

# The last row is meant to fail.
gridlark wait "$id"
gridlark results "$id"
