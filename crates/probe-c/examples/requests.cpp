// c++ requests.cpp $(pkg-config --cflags --libs tracemill-probe) -o requests
// tracemill record --app -- ./requests && tracemill spans trace.ctf
#include <stdexcept>
#include <thread>
#include <tracemill-probe.h>
#include <vector>

static void parse(const std::vector<int16_t> &sizes) {
  TRACEMILL_SCOPE_AT(TRACEMILL_DEBUG, "app:parse");
  TRACEMILL_EVENT_AT(TRACEMILL_DEBUG, "app:parsed", tracemill_bytes("head", "GET", 3),
                     tracemill_i16_array("sizes", sizes.data(), sizes.size()), tracemill_hex("flags", 0x80));
  throw std::runtime_error("an exception ends a scope too");
}

static void serve(const std::string &page) {
  for (uint32_t id = 0; id < 3; id++) {
    TRACEMILL_SCOPE("app:request", tracemill_u32("id", id), tracemill_string("path", "/" + page));
    try {
      parse({1, -2, 3});
    } catch (const std::exception &) {
      TRACEMILL_EVENT("app:reply", tracemill_u16("status", 200), tracemill_f64("load", 0.25),
                      tracemill_bool("is_cached", id > 0));
    }
  }
}

int main() {
  tracemill::Scope all;
  TRACEMILL_BEGIN(&all, "app:main");
  std::thread first(serve, ""), second(serve, "naïve");
  first.join();
  second.join();
}
