#!/usr/bin/env bash
# Writes trace-cmd.txt.zst: what trace-cmd 3.3 prints for the traces in this folder, under many flags.
# Run it in this folder.
set -eu

report() {
  echo "\$ trace-cmd report $1"
  eval "trace-cmd report $1"
}

transcript() {
  local kernel flags
  for kernel in 6.1 6.12 7.3; do
    for flags in '' -t -l -N -L -R '-r sched_switch' '-n sched' --ts-diff '--ts-diff -t' --align-ts --raw-ts \
      '--cpu 1' -I -S -w '-O parent' '-O ftrace:indent=0' '-O offset' '-F sched_switch' "-F 'sys_.*_write'" \
      "-F 'sched_switch: prev_state != 0 && next_comm =~ \"^swap\"'" '-v -F syscalls' '--pid 0' '--comm true' \
      --stat --cpus --first-event --last-event --uname --version -f -P -E; do
      report "-i builtin-$kernel.dat $flags"
    done
    for flags in '' -t -l -N '--cpu 0' '-F funcgraph_entry' '-O tailprint' '-O fgraph:depth' '-O retval-skip' \
      '-O retval-dec' '-O retval-hex'; do
      report "-i graph-$kernel.dat $flags"
    done
  done
  report ../../../../traces/kvm.dat
  report '-i graph-6.12.dat -i builtin-6.12.dat'
  report '-i graph-6.12.dat -F sched_switch -i graph-7.3.dat --ts-offset 1000000000'
}

transcript | zstd -19 --long=23 >trace-cmd.txt.zst
