/* With -DHOST, a program that knows nothing of the tracer. It loads and unloads this, as a plug-in. */
#ifdef HOST
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static void *load_and_unload(void *path) {
  for (int round = 0; round < 300; round++) {
    void *plugin = dlopen(path, RTLD_NOW);
    ((void (*)(void))dlsym(plugin, "work"))();
    dlclose(plugin);
  }
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t thread;
  pthread_create(&thread, NULL, load_and_unload, argv[argc - 1]);
  pthread_join(thread, NULL);
  load_and_unload(argv[argc - 1]);
  puts(dlopen(argv[argc - 1], RTLD_NOW | RTLD_NOLOAD) ? "loaded" : "unloaded");
}
#else
#include <tracemill-probe.h>

void work(void) { TRACEMILL_SCOPE("plugin:work"); }
#endif
