/* Programs that do to the tracer what real ones do. test_library.py runs them. usage: hazards NAME */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <tracemill-probe.h>
#include <unistd.h>

static void count(uint64_t from, uint64_t to) {
  for (uint64_t number = from; number < to; number++) TRACEMILL_EVENT("test:count", tracemill_u64("number", number));
}

static void reap(void) {
  int status;
  while (wait(&status) > 0) assert(status == 0);
}

/* With and without the C library's handlers for fork. */
static void forks(void) {
  TRACEMILL_SCOPE("test:parent");
  count(0, 10);
  if (fork() == 0 || syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
    TRACEMILL_SCOPE("test:child");
    count(0, 1000);
    return;
  }
  count(10, 1000);
  reap();
}

static void execs(char **argv) {
  int round = argv[2] ? atoi(argv[2]) : 0;
  char next[16];
  count(round * 10, round * 10 + 10);
  snprintf(next, sizeof next, "%d", round + 1);
  if (round < 19) execl(argv[0], argv[0], argv[1], next, NULL);
}

static volatile uint64_t handled;
static sigjmp_buf way_out;

static void write_and_return(int signal) {
  TRACEMILL_SCOPE("test:handler", tracemill_u64("number", handled), tracemill_i32("signal", signal));
  handled++;
}

static void write_and_jump(int signal) {
  write_and_return(signal);
  siglongjmp(way_out, 1);
}

static void every(int microseconds, void (*handler)(int)) {
  struct itimerval timer = {{0, microseconds}, {0, microseconds}};
  signal(SIGALRM, handler);
  setitimer(ITIMER_REAL, &timer, NULL);
}

static void signals(void) {
  TRACEMILL_SCOPE("test:outer");
  uint64_t number = 0;
  every(50, write_and_return);
  for (; handled < 500; number++) {
    TRACEMILL_SCOPE("test:step");
    count(number, number + 1);
  }
  every(0, SIG_IGN);
  printf("%llu %llu\n", (unsigned long long)number, (unsigned long long)handled);
}

static void jumps(void) {
  if (!sigsetjmp(way_out, 1)) every(200, write_and_jump);
  while (handled < 200) TRACEMILL_EVENT("test:spin", tracemill_string("text", "the same text each time"));
  every(0, SIG_IGN);
  count(0, 1000);
  printf("%llu\n", (unsigned long long)handled);
}

static pthread_key_t key;

static void last_words(void *scope) {
  count(5, 10);
  tracemill_end(scope);
}

static void *exiting(void *scope) {
  TRACEMILL_BEGIN(scope, "test:life");
  pthread_setspecific(key, scope);
  count(0, 5);
  return NULL;
}

static void destructors(void) {
  static struct tracemill_scope scope;
  pthread_t thread;
  pthread_key_create(&key, last_words);
  pthread_create(&thread, NULL, exiting, &scope);
  pthread_join(thread, NULL);
}

static void end_scope(void *scope) { tracemill_end(scope); }

static void *begin_scope(void *scope) {
  TRACEMILL_BEGIN(scope, "test:life");
  pthread_setspecific(key, scope);
  return NULL;
}

/* With no event before it, the end is the first to find the tracer's own key gone. */
static void ends_last(void) {
  static struct tracemill_scope scope;
  pthread_t thread;
  pthread_key_create(&key, end_scope);
  pthread_create(&thread, NULL, begin_scope, &scope);
  pthread_join(thread, NULL);
}

static void count_once(int signal) { count(0, signal != 0); }

/* The thread's first event has 4 KiB of stack, beyond what the kernel takes for the signal. */
static void small_stack(void) {
  size_t size = sysconf(_SC_MINSIGSTKSZ) + 4096, guard = 1 << 16;
  char *memory = mmap(NULL, guard + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct sigaction action = {.sa_handler = count_once, .sa_flags = SA_ONSTACK};
  mprotect(memory + guard, size, PROT_READ | PROT_WRITE);
  sigaltstack(&(stack_t){.ss_sp = memory + guard, .ss_size = size}, NULL);
  sigaction(SIGUSR1, &action, NULL);
  raise(SIGUSR1);
}

static void borrows(void) {
  if (!vfork()) {
    TRACEMILL_EVENT("test:child");
    _exit(0);
  }
  reap();
  count(0, 10);
  printf("%d\n", getpid());
}

/* Each scope begins before the last one ends. */
static void overlaps(void) {
  struct tracemill_scope tiles[2];
  TRACEMILL_BEGIN(&tiles[0], "test:tile");
  for (int tile = 1; tile < 1000; tile++) {
    TRACEMILL_BEGIN(&tiles[tile % 2], "test:tile");
    tracemill_end(&tiles[1 - tile % 2]);
  }
  TRACEMILL_SCOPE("test:long");
  count(0, 50000);
  raise(SIGKILL);
}

static void *ten_scopes(void *unused) {
  for (int scope = 0; scope < 10; scope++) {
    TRACEMILL_SCOPE("test:brief");
  }
  return unused;
}

static void crowds(void) {
  pthread_t thread;
  ten_scopes(NULL);
  pthread_create(&thread, NULL, ten_scopes, NULL);
  pthread_join(thread, NULL);
}

/* The child outlives its parent, and is killed or exits. */
static void detaches(int is_killed) {
  int pipe_ends[2];
  char byte;
  if (pipe(pipe_ends) || fork()) return;
  close(pipe_ends[1]);
  if (read(pipe_ends[0], &byte, 1) == 0) count(0, 5);
  if (is_killed) raise(SIGKILL);
}

static volatile int may_allocate = 1;
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
void *malloc(size_t size) { return may_allocate ? __libc_malloc(size) : (__builtin_trap(), NULL); }
void *calloc(size_t count, size_t size) { return may_allocate ? __libc_calloc(count, size) : (__builtin_trap(), NULL); }

/* After the first event, any allocation, and any system call but for the exit and the clock, kills it. A
 * clock that the processor cannot read is a system call for every program. */
static void sandboxed(void) {
  static char large[1 << 20];
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  may_allocate = 0, errno = EDOM;
  TRACEMILL_EVENT("test:first");
  assert(errno == EDOM);
  assert(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
  {
    TRACEMILL_SCOPE("test:new_site", tracemill_bytes("large", large, sizeof large), tracemill_string("none", NULL));
    count(0, 100000);
  }
  _exit(0);
}

static pthread_barrier_t together;

static void *crowded(void *unused) {
  count(0, 100);
  pthread_barrier_wait(&together);
  return unused;
}

/* Takes all the room that is left beside the buffer, and then starts threads. */
static void fills(const char *path) {
  FILE *file = fopen(path, "w");
  pthread_t threads[8];
  count(0, 100);
  while (fputs("filler", file) >= 0) {}
  pthread_barrier_init(&together, NULL, 8);
  for (int i = 0; i < 8; i++) pthread_create(&threads[i], NULL, crowded, NULL);
  for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
  count(100, 200);
}

static void recurse(int depth) {
  TRACEMILL_SCOPE(__func__);
  if (depth > 1) recurse(depth - 1);
  else count(0, 50000), raise(SIGSEGV);
}

int main(int argc, char **argv) {
  const char *name = argc > 1 ? argv[1] : "";
  if (!strcmp(name, "forks")) forks();
  else if (!strcmp(name, "execs")) execs(argv);
  else if (!strcmp(name, "signals")) signals();
  else if (!strcmp(name, "jumps")) jumps();
  else if (!strcmp(name, "destructors")) destructors();
  else if (!strcmp(name, "ends-last")) ends_last();
  else if (!strcmp(name, "small-stack")) small_stack();
  else if (!strcmp(name, "borrows")) borrows();
  else if (!strcmp(name, "overlaps")) overlaps();
  else if (!strcmp(name, "crowds")) crowds();
  else if (!strcmp(name, "detaches")) detaches(argc > 2);
  else if (!strcmp(name, "underscores")) TRACEMILL_EVENT("test:names", tracemill_u64("_a", 1), tracemill_u64("a", 2));
  else if (!strcmp(name, "sandboxed")) sandboxed();
  else if (!strcmp(name, "fills")) fills(argv[2]);
  else if (!strcmp(name, "crashes")) recurse(300);
  else return 2;
  return 0;
}
