// Samples itself in a signal handler: writes its registers by perf's numbers, 16 KiB of its
// stack, and then its mappings.
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#define REAL __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

static unsigned long registers[24];
static char stack[16384];
static volatile int size = 64;

INLINED void innermost(void) {
  __asm__ volatile("mov %%rbx, 8(%0); mov %%rbp, 48(%0); mov %%rsp, 56(%0);" // line 16
                   "lea 0(%%rip), %%rax; mov %%rax, 64(%0)" : : "c"(registers) : "rax", "memory");
}

INLINED void middle(void) {
  innermost(); // line 21
}

REAL void sample(void) {
  middle(); // line 25
  memcpy(stack, (void *)registers[7], sizeof stack);
}

REAL void handler(int signal) {
  sample();
  size += signal;
}

REAL void grows(void) {
  volatile char *room = alloca(size);
  room[0] = raise(SIGUSR1);
}

static int chosen(void) { return 0; }
static void *choose(void) { return chosen; }
int indirect(void) __attribute__((ifunc("choose")));

int main(void) {
  volatile char room[12000];
  signal(SIGUSR1, handler);
  grows();
  fwrite(registers, sizeof registers, 1, stdout);
  fwrite(stack, sizeof stack, 1, stdout);
  FILE *maps = fopen("/proc/self/maps", "r");
  for (int byte; (byte = getc(maps)) != EOF;) putchar(byte);
  return room[0] = indirect();
}
