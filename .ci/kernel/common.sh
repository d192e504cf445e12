# What the suites share. Source it: . "$(dirname "$0")/common.sh"
# shellcheck shell=bash
set -euo pipefail
trap 'echo "${0##*/}:$LINENO: failed: $BASH_COMMAND" >&2' ERR
set -E
tracefs=/sys/kernel/tracing

fail() {
  echo "${0##*/}:${BASH_LINENO[-2]}: $*" >&2
  exit 1
}

# has FILE REGEX
has() {
  grep -Eq -- "$2" "$1" || fail "no line of $1 matches '$2':"$'\n'"$(head -n 20 "$1")"
}

# lacks FILE REGEX
lacks() {
  ! grep -Em 3 -- "$2" "$1" || fail "$1 has lines that match '$2'"
}

# exits STATUS COMMAND...: its output is left in `out` and `err`.
exits() {
  local status=0
  "${@:2}" >out 2>err || status=$?
  ((status == $1)) || fail "status $status, not $1, from ${*:2}"$'\n'"$(tail err)"
}

# await COMMAND...: until it succeeds, for at most a minute.
await() {
  local deadline=$((SECONDS + 60))
  until "$@" 2>/dev/null; do
    ((SECONDS < deadline)) || fail "timed out waiting for: $*"
    sleep 0.1
  done
}
