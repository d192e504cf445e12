#!/usr/bin/env bash
# Records the traces in this folder. Run it as root in a throw-away virtual machine with two or more
# CPUs and trace-cmd 3.3. It writes NAME-KERNEL.dat, and the kernel's own text as NAME-KERNEL.txt.
#
#   record.sh builtin graph
#   GUEST='command that runs a short KVM guest' record.sh kvm spans
set -eu
tracefs=/sys/kernel/tracing
kernel=$(uname -r | cut -d. -f1,2)

# Saves the buffer with only the named event systems and the symbols in use, so that it is small.
save() {
  local name=$1-$kernel systems=" ftrace ${*:2} " hidden=() system
  trace-cmd stop
  cat $tracefs/trace >"$name.txt"
  grep -oE '[A-Za-z_][A-Za-z0-9_.]+' "$name.txt" | sort -u >/tmp/words
  awk 'NR == FNR { used[$1]; next } $3 in used || after { print } { after = $3 in used || (after && $1 == last); last = $1 }' \
    /tmp/words /proc/kallsyms >/tmp/symbols
  mkdir -p /tmp/empty
  for system in "$tracefs"/events/*/; do
    [[ $systems == *" $(basename "$system") "* ]] || { mount --bind /tmp/empty "$system"; hidden+=("$system"); }
  done
  mount --bind /tmp/symbols /proc/kallsyms
  trace-cmd extract -o "$name.dat" --compression zstd >/dev/null
  umount /proc/kallsyms "${hidden[@]}"
  trace-cmd reset
}

# Events that the kernel prints with code of its own.
record_builtin() {
  echo 'p:probes/open do_sys_openat2 dfd=%di:s32 path=+0(%si):ustring how=+0(%dx):x64[2]' >>$tracefs/kprobe_events
  echo 'r:probes/opened do_sys_openat2 fd=$retval:s32' >>$tracefs/kprobe_events
  local entry
  entry=$(od -An -tx8 -j24 -N8 /usr/bin/true)
  echo "p:probes/start /usr/bin/true:0x${entry# } stack=%sp" >>$tracefs/uprobe_events
  trace-cmd start -p function -l vfs_write -l ksys_write -e syscalls -e probes -e sched_process_exec -R stacktrace \
    -e sched_switch -e sched_wakeup -e task -c -F bash -c "
      for text in 'B|1|outer' 'naïve 日本' 'say \"hi\"' \$'\\e[2Jwiped' ''; do echo \"\$text\" >$tracefs/trace_marker; done
      printf '\\1\\0\\0\\0raw!' >$tracefs/trace_marker_raw
      cd /nowhere 2>/dev/null; /usr/bin/true; trace-cmd stop"
  save builtin syscalls probes sched task
  echo '!stacktrace' >$tracefs/events/sched/sched_process_exec/trigger || true
}

# Calls that return on another CPU.
record_graph() {
  trace-cmd start -p function_graph -g __x64_sys_sched_setaffinity --max-graph-depth 2 -e sched_switch \
    -O funcgraph-abstime -O funcgraph-proc -O funcgraph-tail
  taskset 1 taskset 2 taskset 1 true
  save graph sched
}

# Without the events whose text needs the kernel's BTF.
record_kvm() {
  trace-cmd start -e kvm -v -e 'kvm_apicv*' -e kvm_update_master_clock -e kvm_track_tsc
  $GUEST
  save kvm kvm
}

# Every built-in kind of span but calls, with each system call recorded twice. It needs no text.
record_spans() {
  truncate -s 1M /tmp/disk
  local disk
  disk=$(losetup --find --show /tmp/disk)
  trace-cmd start -e 'block_rq_*' -e sched_switch -e 'sched_wak*' -e 'sched_process_*' -e irq -e 'local_timer_*' \
    -e kvm_exit -e kvm_entry -e raw_syscalls -e syscalls
  echo 'B|1|all' >$tracefs/trace_marker
  echo 'B|1|disk' >$tracefs/trace_marker
  dd if=/dev/zero of="$disk" bs=4k count=2 oflag=direct,dsync status=none
  echo 'E|1' >$tracefs/trace_marker
  $GUEST
  echo E >$tracefs/trace_marker
  echo 0 >$tracefs/tracing_on
  save spans block sched irq irq_vectors kvm raw_syscalls syscalls
  rm "spans-$kernel.txt"
}

for name in "$@"; do "record_$name"; done
