#!/usr/bin/env bash
# Records the perf.data fixtures into the current folder. Run it as root in a throw-away virtual machine
# with perf and `spin`, a program that burns time in `leaf` and forks a child.
set -eu
here=$PWD
cd /tmp
record() { perf record -q --no-bpf-event --no-buildid-cache "$@"; }
work=(timeout 0.4 spin)

record -e cpu-clock -F 200 -g -o perf-callchains.data -- "${work[@]}" || true
record -e cpu-clock -F 200 -z -o - -- "${work[@]}" >perf-pipe-zstd.data || true
record -e '{cpu-clock,task-clock,page-faults}:S' -F 100 -o perf-group.data -- "${work[@]}" || true
record -e sched:sched_switch,sched:sched_process_exec,timer:hrtimer_start --switch-events -o perf-tracepoints.data -- sh -c 'sleep 0.01; sleep 0.01'
cp perf-*.data "$here"

# Only the kernel's symbols that were hit, and those after them, which give their sizes.
for data in perf-callchains perf-pipe-zstd perf-group perf-tracepoints; do perf script -i $data.data; done |
  grep -oE '[A-Za-z_][A-Za-z0-9_.]+' | sort -u >words
echo _text >>words
awk 'NR == FNR { used[$1]; next } $3 in used || after { print } { after = $3 in used || (after && $1 == last); last = $1 }' \
  words /proc/kallsyms >"$here/perf-kallsyms"
