#!/usr/bin/env bash
# Records one run with trace-cmd, perf and LTTng at once, into the folder `together`. It needs what
# record-lttng.sh does. ftrace sees each change of CPU begin, and perf sees it end.
set -eu
export LTTNG_UST_REGISTER_TIMEOUT=-1
here=$PWD
mkdir /tmp/together && cd /tmp/together
echo 'ffffffff81000000 T _text' >/tmp/kallsyms && mount --bind /tmp/kallsyms /proc/kallsyms

lttng-sessiond --daemonize
lttng create together --output=/tmp/lttng
lttng enable-channel -u app --subbuf-size 4k --num-subbuf 8
lttng enable-event -u -c app app:begin,app:end
lttng add-context -u -t vtid -t procname
lttng start
record=(perf record -q --no-bpf-event --no-buildid --synth=no -e syscalls:sys_exit_sched_setaffinity)
trace-cmd record -q -C mono -e syscalls:sys_enter_sched_setaffinity -o trace.dat \
  "${record[@]}" -o default-clock.data -- "${record[@]}" -k mono -o perf.data -- scopes 2 15
lttng stop
lttng destroy

cp -r /tmp/lttng/ust/uid/0/64-bit lttng
rm -r lttng/index
cp -r /tmp/together "$here"
