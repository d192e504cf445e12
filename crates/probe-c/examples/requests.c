/* cc requests.c $(pkg-config --cflags --libs tracemill-probe) -o requests
 * tracemill record --app -- ./requests && tracemill spans trace.ctf */
#include <stdio.h>
#include <tracemill-probe.h>

static void parse(void) {
  const int16_t sizes[] = {1, -2, 3};
  TRACEMILL_SCOPE_AT(TRACEMILL_DEBUG, "app:parse");
  TRACEMILL_EVENT_AT(TRACEMILL_DEBUG, "app:parsed", tracemill_bytes("head", "GET", 3),
                     tracemill_i16_array("sizes", sizes, 3), tracemill_hex("flags", 0x80));
}

static void serve(uint32_t id, const char *path) {
  TRACEMILL_SCOPE("app:request", tracemill_u32("id", id), tracemill_string("path", path));
  parse();
  TRACEMILL_EVENT("app:reply", tracemill_u16("status", 200), tracemill_f64("load", 0.25),
                  tracemill_bool("is_cached", id > 0));
}

int main(int argc, char **argv) {
  struct tracemill_scope all;
  TRACEMILL_BEGIN(&all, "app:main");
  for (uint32_t id = 0; id < 3; id++) {
    serve(id, "/");
    serve(id, "/naïve");
  }
  /* A program can also save its own history. */
  int error = argc > 1 ? tracemill_snapshot(argv[1]) : 0;
  if (error) fprintf(stderr, "no snapshot: %s\n", strerror(error));
  tracemill_end(&all);
  return error != 0;
}
