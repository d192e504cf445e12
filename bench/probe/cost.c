/* Times the same events through tracemill-probe and LTTng-UST, by turns, in each of THREADS threads.
 * Prints the median nanoseconds of a thread's own CPU time for one event. usage: cost THREADS */
#define _GNU_SOURCE
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_events.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <tracemill-probe.h>

enum { EVENTS = 100000, CASES = 5, ALL_ROUNDS = 64 };
static const char *const cases[CASES] = {"an integer", "a string and an integer", "a scope's begin or end", "disabled", "only reading the clock"};
/* Not constant, so that neither tracer knows a length when it is compiled. */
const char *names[] = {"request", "parse", "lookup", "reply"};
static double costs[CASES][2][ALL_ROUNDS];
static pthread_barrier_t together;
static int rounds;

static double cpu_time(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

#define TIME(case, tracer, events_each, ...)                   \
  do {                                                         \
    pthread_barrier_wait(&together);                           \
    double start = cpu_time();                                 \
    for (int64_t id = 0; id < EVENTS / events_each; id++) {    \
      __VA_ARGS__;                                             \
    }                                                          \
    costs[case][tracer][round] = (cpu_time() - start) / EVENTS; \
  } while (0)
#define NAME names[id & 3]
#define FIELDS tracemill_string("name", NAME), tracemill_i64("id", id)

static void *work(void *first_round) {
  for (long round = (long)first_round; round < (long)first_round + rounds; round++) {
    TIME(0, 0, 1, TRACEMILL_EVENT("bench:number", tracemill_i64("id", id)));
    TIME(0, 1, 1, lttng_ust_tracepoint(bench, number, id));
    TIME(1, 0, 1, TRACEMILL_EVENT("bench:text", FIELDS));
    TIME(1, 1, 1, lttng_ust_tracepoint(bench, text, NAME, id));
    TIME(2, 0, 2, TRACEMILL_SCOPE("bench:scope", FIELDS));
    TIME(2, 1, 2, lttng_ust_tracepoint(bench, begin, NAME, id); lttng_ust_tracepoint(bench, end, NAME, id));
    TIME(3, 0, 1, TRACEMILL_EVENT("bench:off", FIELDS));
    TIME(3, 1, 1, lttng_ust_tracepoint(bench, off, NAME, id));
    for (int tracer = 0; tracer < 2; tracer++) TIME(4, tracer, 1, clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0}));
  }
  return NULL;
}

static int compare(const void *left, const void *right) {
  return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

static double median(double *values) {
  qsort(values, ALL_ROUNDS, sizeof *values, compare);
  return values[ALL_ROUNDS / 2];
}

int main(int argc, char **argv) {
  int count = argc == 2 ? atoi(argv[1]) : 0;
  if (count < 1 || ALL_ROUNDS % count) return fputs("THREADS must divide 64\n", stderr), 2;
  if (!tracemill_is_recording() || !lttng_ust_tracepoint_enabled(bench, text))
    return fputs("a tracer is off\n", stderr), 1;
  pthread_t threads[ALL_ROUNDS];
  rounds = ALL_ROUNDS / count;
  pthread_barrier_init(&together, NULL, count);
  for (long i = 0; i < count; i++) pthread_create(&threads[i], NULL, work, (void *)(i * rounds));
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < CASES; i++) {
    double ours = median(costs[i][0]), theirs = median(costs[i][1]);
    printf("| %s | %d | %.*f | %.*f | %.2f |\n", cases[i], count, ours < 1 ? 2 : 1, ours, theirs < 1 ? 2 : 1, theirs, ours / theirs);
  }
  return 0;
}
