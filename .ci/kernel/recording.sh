# What the suites of `record` share. Source it after common.sh.
# shellcheck shell=bash disable=SC2154

# Emulation takes seconds to list the kernel's symbols, which most checks do not need.
few_symbols() {
  head -n 50 /proc/kallsyms >/tmp/few-symbols
  mount --bind /tmp/few-symbols /proc/kallsyms
  trap 'umount -q /proc/kallsyms || true' EXIT
}

# mark FIRST LAST
cat >mark <<'END'
#!/bin/bash
for ((n = $1; n <= $2; n++)); do echo "mark $n"; done >/sys/kernel/tracing/trace_marker
END
chmod +x mark

# marks FILE: the numbers of its markers.
marks() {
  { tracemill print "$1" 2>/dev/null || (($? == 1)); } | sed -n 's/.* mark \([0-9]*\)$/\1/p'
}

# has_marks FILE FIRST LAST: each of them once and in order, and perhaps some later ones.
has_marks() {
  marks "$1" | awk -v n="$2" -v last="$3" 'n <= last && $1 != n++ { bad = 1 } END { exit bad || n <= last }' ||
    fail "$1 lacks some of the markers $2 to $3: $(marks "$1" | xargs | cut -c -200)"
}

# begin FLAG...: starts `tracemill record`, and returns when tracing is on.
begin() {
  : >log
  tracemill record "$@" 2>log &
  recorder=$!
  await grep -q '^Recording' log
}

# end [SIGNAL]
end() {
  kill -"${1:-INT}" $recorder
  wait $recorder || fail "the recorder failed: $(<log)"
}

# has_verdict LOG START: the recorder has ended with the verdict that `check` gives, which starts so.
has_verdict() {
  { tracemill check trace.dat || (($? == 1)); } >verdict
  has verdict "^$2: "
  grep -A 1 "^$2: " "$1" | diff <(head -n 2 verdict) - >&2 || fail "the recorder's verdict is not that of check"
}

# All of tracefs that a recorder changes.
state() {
  (
    cd $tracefs
    ls instances
    cat tracing_on current_tracer trace_clock tracing_cpumask buffer_{size_kb,percent} trace_options \
      saved_cmdlines_size max_graph_depth set_{event,ftrace}_{,notrace_}pid set_{event,ftrace_filter} \
      set_{ftrace_notrace,graph_function} events/sched/sched_switch/{filter,trigger} events/ftrace/print/trigger
  )
}

# A buffer that has never been used is tiny, and cannot be made so again.
echo 1410 >$tracefs/buffer_size_kb
state >state
is_put_back() { state | diff state - >&2 || fail "tracefs is not as it was"; }

# trickle FILE LOG: markers until that fails, and the time by which each was written.
trickle() {
  local n=0
  while echo "mark $((++n))" >"$1"; do
    echo "$n ${EPOCHREALTIME/./}" >>"$2"
    read -rt 0.05 <>pause || true
  done 2>/dev/null
}
mkfifo pause

# due LOG TIME: the last marker that was two seconds old by then.
due() { awk -v time="$2" '$2 <= time - 2e6 { n = $1 } END { print n + 0 }' "$1"; }
