#!/usr/bin/env bash
# Records the CTF fixtures into the current folder. Run it as root, on a machine with four CPUs, LTTng
# and `scopes THREADS ROUNDS [NOISE]`: a program whose threads emit app:* events and change CPU.
set -eu
export LTTNG_UST_REGISTER_TIMEOUT=-1
lttng-sessiond --daemonize

application() {
  lttng enable-channel -u app --subbuf-size 4k --num-subbuf 2
  lttng enable-event -u -c app 'app:*'
  lttng add-context -u -t vpid -t vtid -t procname
}

# CPU 0 emits more, so that its buffer reaches back less far.
lttng create snapshot --snapshot --output=/tmp/lttng/snapshot
application
lttng start
scopes 2 150 3
lttng stop
lttng snapshot record
lttng destroy

lttng create discarded --output=/tmp/lttng/discarded
application
lttng start
scopes 4 60
lttng stop
lttng destroy

cp -r /tmp/lttng/snapshot/*/ust/uid/0/64-bit lttng-snapshot
cp -r /tmp/lttng/discarded/ust/uid/0/64-bit lttng-discarded
