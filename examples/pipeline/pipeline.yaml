# Counts the words in some texts. Run it in this directory: gridlark run pipeline.yaml
env:
  LC_ALL: C

jobs:
  - name: split
    run: mkdir -p parts && for n in 1 2 3; do sed -n "${n}p" texts.txt > parts/$n.txt; done
    input: texts.txt
    output: parts/*.txt

  # Each task is sent only its own part.
  - name: words
    array: 1-3
    after: split
    run: tr -cs a-z '\n' < parts/$GRIDLARK_TASK.txt > words-$GRIDLARK_TASK.txt
    input: parts/{task}.txt
    output: words-{task}.txt

  # Task 2 starts as soon as task 2 of "words" has completed.
  - name: count
    array: 1-3
    after-each: words
    run: sort words-$GRIDLARK_TASK.txt | uniq -c > counts-$GRIDLARK_TASK.txt
    output: counts-{task}.txt

  - name: total
    after: count
    run: |
      awk '{ n[$2] += $1 } END { for (w in n) print n[w], w }' counts-*.txt | sort -rn | head -n 1 > commonest.txt
    output: commonest.txt

  - name: alarm
    after-failure: total
    run: echo 'the count failed' > FAILED

  # These declare no files, so they run where this directory is.
  - name: note
    after-any: total
    run: date > ended.txt

  # Only after a success, since --resume would need these files after a failure.
  - name: tidy
    after: total
    run: rm -rf parts words-*.txt counts-*.txt
