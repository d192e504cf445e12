#!/usr/bin/env bash
# Writes babeltrace2.txt.zst: what Babeltrace 2.1 prints for the traces in this folder, under many flags.
# Run it in this folder.
set -eu
export TZ=EST5

run() {
  local errors
  printf '\n$ %s\n' "$1"
  # The dot keeps the last line ends from being stripped.
  { errors=$(eval "$1" 2>&1 >&3 && echo .); } 3>&1
  errors=${errors%.}
  echo '-- standard error'
  printf %s "${errors//$(pwd -P)\//}"
}

transcript() {
  local flags
  for flags in '' --stream-intersection '-o dummy' '-o ctf-metadata' '--clock-seconds --no-delta'; do
    run "babeltrace2 lttng-snapshot $flags"
    run "babeltrace2 lttng-discarded $flags"
  done
  # Short ranges keep the transcript small. This one cuts a loss.
  for flags in '' --clock-cycles --clock-seconds --clock-date --clock-gmt '--clock-date --clock-gmt' --no-delta \
    --clock-force-correlate '-i ctf -o text' --color=never --color=always \
    --names={all,none,payload,context,scope,header,args\,ctx} \
    --fields={all,trace,trace:hostname,trace:domain,trace:procname,trace:vpid,loglevel,emf,callsite} \
    '-n all -f all'; do
    run "babeltrace2 lttng-discarded -b 1798279841.1536 -e 1798279841.1556 $flags"
  done
  for flags in '--end 1798279839.0445' '--begin 1798279839.061' '--timerange [1798279839.05,1798279839.0503]' \
    '--clock-gmt -b 10:10:39.061' "-b '2026-12-26 05:10:39.061'" \
    '--clock-offset=-3600 -e 1798276239.0445' '--clock-offset-ns=1500 -e 1798279839.0445'; do
    run "babeltrace2 lttng-snapshot $flags"
  done
  run 'babeltrace2 convert lttng-snapshot lttng-discarded -b 1798279839.061 -e 1798279841.1536'
  run 'BABELTRACE_TERM_COLOR=always TERM=xterm babeltrace2 lttng-discarded -b 1798279841.1536 -e 1798279841.1556 -n all -f all'
}

transcript | zstd -19 >babeltrace2.txt.zst
