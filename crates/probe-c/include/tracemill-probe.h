/* tracemill-probe: a flight recorder for applications. For C99 and C++11, with GCC or Clang.
 *
 *   void serve(long id, const char *path) {
 *     TRACEMILL_SCOPE("app:request", tracemill_i64("id", id), tracemill_string("path", path));
 *     TRACEMILL_EVENT_AT(TRACEMILL_DEBUG, "app:cache_miss", tracemill_f64("load", 0.5));
 *   }
 *
 * The names of events and fields must be constant. There may be 64 fields, which are evaluated only if
 * the event is recorded. All but tracemill_snapshot may be used in a signal handler, and keep errno.
 * Names that end in an underscore are not for programs.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef TRACEMILL_PROBE_H
#define TRACEMILL_PROBE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum tracemill_level { TRACEMILL_ERROR = 1, TRACEMILL_WARN, TRACEMILL_INFO, TRACEMILL_DEBUG, TRACEMILL_TRACE };

/* TRACEMILL_EVENT(name, fields...) records an event. */
#define TRACEMILL_EVENT(...) TRACEMILL_EVENT_AT(TRACEMILL_INFO, __VA_ARGS__)
#define TRACEMILL_EVENT_AT(level, ...) TRACEMILL_CALL_(tracemill_event_, level, __VA_ARGS__, tracemill_last_())

/* TRACEMILL_SCOPE(name, fields...) begins a scope, which ends with the block that it is in.
 * TRACEMILL_SCOPE(__func__) traces a function. */
#define TRACEMILL_SCOPE(...) TRACEMILL_SCOPE_AT(TRACEMILL_INFO, __VA_ARGS__)
#define TRACEMILL_SCOPE_AT(level, ...) TRACEMILL_SCOPE_(__COUNTER__, level, __VA_ARGS__)

/* TRACEMILL_BEGIN(&scope, name, fields...) begins one that tracemill_end ends, on the same thread. */
#define TRACEMILL_BEGIN(scope, ...) TRACEMILL_BEGIN_AT(scope, TRACEMILL_INFO, __VA_ARGS__)
#define TRACEMILL_BEGIN_AT(scope, level, ...)                                                     \
  do {                                                                                            \
    struct tracemill_scope *tracemill_begun_ = (scope);                                           \
    *tracemill_begun_ = tracemill_no_scope_();                                                    \
    TRACEMILL_CALL_(*tracemill_begun_ = tracemill_begin_, level, __VA_ARGS__, tracemill_last_()); \
  } while (0)

#ifdef __cplusplus
#define TRACEMILL_CAST_(type, value) static_cast<type>(value)
#define TRACEMILL_NULL_ nullptr
#define TRACEMILL_NOEXCEPT_ noexcept
extern "C" {
#else
#define TRACEMILL_CAST_(type, value) ((type)(value))
#define TRACEMILL_NULL_ NULL
#define TRACEMILL_NOEXCEPT_
#endif

struct tracemill_scope {
  uint64_t ticket_, open_[2];
};

struct tracemill_field {
  uint64_t word_;
  const void *data_;
  const char *name_;
  uint8_t kind_;
};

struct tracemill_site_ {
  uint64_t state __attribute__((aligned(8)));
  const char *name;
  uint32_t name_length, level;
};

/* Whether this program is being recorded. That is settled when it starts. */
int tracemill_is_recording(void) TRACEMILL_NOEXCEPT_;

/* Saves the history of all threads as CTF, in a folder that is new or empty. Returns 0 or an errno
 * value, which is ENOTCONN if the program is not being recorded. */
int tracemill_snapshot(const char *folder) TRACEMILL_NOEXCEPT_;

/* Asks `tracemill record --app --snapshot` to save a snapshot, and does not wait for it. */
void tracemill_request_snapshot(void) TRACEMILL_NOEXCEPT_;

int tracemill_ask_(struct tracemill_site_ *) TRACEMILL_NOEXCEPT_;
void tracemill_event_(struct tracemill_site_ *, const struct tracemill_field *, size_t) TRACEMILL_NOEXCEPT_;
struct tracemill_scope tracemill_begin_(struct tracemill_site_ *, const struct tracemill_field *, size_t) TRACEMILL_NOEXCEPT_;
void tracemill_end_(const struct tracemill_scope *) TRACEMILL_NOEXCEPT_;

#ifdef __cplusplus
}
#endif

#define TRACEMILL_INLINE_ static inline __attribute__((always_inline, unused))

/* A second call does nothing. */
TRACEMILL_INLINE_ void tracemill_end(struct tracemill_scope *scope) {
  if (__builtin_expect(scope->ticket_ != 0, 0)) {
    struct tracemill_scope copy = *scope;
    scope->ticket_ = 0;
    tracemill_end_(&copy);
  }
}

TRACEMILL_INLINE_ struct tracemill_scope tracemill_no_scope_(void) {
  struct tracemill_scope scope = {0, {0, 0}};
  return scope;
}

TRACEMILL_INLINE_ struct tracemill_field tracemill_number_(const char *name, uint8_t kind, uint64_t word) {
  struct tracemill_field field = {word, TRACEMILL_NULL_, name, kind};
  return field;
}

TRACEMILL_INLINE_ struct tracemill_field tracemill_array_(const char *name, uint8_t kind, const void *data, size_t size) {
  struct tracemill_field field = {data ? size : 0, data ? data : "", name, TRACEMILL_CAST_(uint8_t, kind | 16)};
  return field;
}

TRACEMILL_INLINE_ struct tracemill_field tracemill_last_(void) { return tracemill_number_("", 0, 0); }

/* Fields: tracemill_u8(name, value) and tracemill_u8_array(name, values, count), and likewise for u16,
 * u32, u64, i8, i16, i32, i64, f32 and f64. A null pointer is an empty array. */
#define TRACEMILL_NUMBER_(suffix, type, kind, word)                                               \
  TRACEMILL_INLINE_ struct tracemill_field tracemill_##suffix(const char *name, type value) {     \
    word bits;                                                                                    \
    memcpy(&bits, &value, sizeof bits);                                                           \
    return tracemill_number_(name, kind, TRACEMILL_CAST_(uint64_t, bits));                        \
  }                                                                                               \
  TRACEMILL_INLINE_ struct tracemill_field tracemill_##suffix##_array(                            \
      const char *name, const type *values, size_t count) {                                       \
    return tracemill_array_(name, kind, values, count * sizeof(type));                            \
  }
TRACEMILL_NUMBER_(u8, uint8_t, 1, uint8_t)
TRACEMILL_NUMBER_(u16, uint16_t, 2, uint16_t)
TRACEMILL_NUMBER_(u32, uint32_t, 3, uint32_t)
TRACEMILL_NUMBER_(u64, uint64_t, 4, uint64_t)
TRACEMILL_NUMBER_(i8, int8_t, 5, int8_t)
TRACEMILL_NUMBER_(i16, int16_t, 6, int16_t)
TRACEMILL_NUMBER_(i32, int32_t, 7, int32_t)
TRACEMILL_NUMBER_(i64, int64_t, 8, int64_t)
TRACEMILL_NUMBER_(f32, float, 9, uint32_t)
TRACEMILL_NUMBER_(f64, double, 10, uint64_t)

TRACEMILL_INLINE_ struct tracemill_field tracemill_bool(const char *name, int64_t value) {
  return tracemill_number_(name, 11, value != 0);
}

/* An address or a mask, which is shown in hexadecimal. */
TRACEMILL_INLINE_ struct tracemill_field tracemill_hex(const char *name, uint64_t value) {
  return tracemill_number_(name, 12, value);
}

/* A string that need not end with a NUL. */
TRACEMILL_INLINE_ struct tracemill_field tracemill_text(const char *name, const char *text, size_t length) {
  return tracemill_array_(name, 13, text, length);
}

/* A null pointer is recorded as "(null)". */
TRACEMILL_INLINE_ struct tracemill_field tracemill_string(const char *name, const char *string) {
  return string ? tracemill_text(name, string, strlen(string)) : tracemill_text(name, "(null)", 6);
}

TRACEMILL_INLINE_ struct tracemill_field tracemill_bytes(const char *name, const void *bytes, size_t size) {
  return tracemill_array_(name, 14, bytes, size);
}

TRACEMILL_INLINE_ int tracemill_is_on_(struct tracemill_site_ *site) {
  uint64_t state = __atomic_load_n(&site->state, __ATOMIC_RELAXED);
  return __builtin_expect(state != 0, 0) && (state != 1 || tracemill_ask_(site));
}

#define TRACEMILL_CALL_(call, level, name, ...)                                                   \
  do {                                                                                            \
    static struct tracemill_site_ tracemill_here_ = {1, name, 0, level};                          \
    if (tracemill_is_on_(&tracemill_here_)) TRACEMILL_WITH_FIELDS_(call, __VA_ARGS__)             \
  } while (0)

#define TRACEMILL_SCOPE_(number, ...) TRACEMILL_NUMBERED_SCOPE_(number, __VA_ARGS__)

#ifdef __cplusplus

#include <initializer_list>
#include <string>

/* In one expression, so that a temporary string lasts until it is recorded. */
#define TRACEMILL_WITH_FIELDS_(call, ...) call(&tracemill_here_, {__VA_ARGS__});

TRACEMILL_INLINE_ void tracemill_event_(tracemill_site_ *site, std::initializer_list<tracemill_field> fields) {
  tracemill_event_(site, fields.begin(), fields.size() - 1);
}

TRACEMILL_INLINE_ tracemill_scope tracemill_begin_(tracemill_site_ *site, std::initializer_list<tracemill_field> fields) {
  return tracemill_begin_(site, fields.begin(), fields.size() - 1);
}

TRACEMILL_INLINE_ tracemill_field tracemill_string(const char *name, const std::string &string) {
  return tracemill_text(name, string.data(), string.size());
}

namespace tracemill {

/* Ends its scope when it is destroyed, also by an exception. TRACEMILL_SCOPE makes one; so does
 * `tracemill::Scope scope; TRACEMILL_BEGIN(&scope, "app:work");`, which can be ended early. */
class Scope : public tracemill_scope {
 public:
  Scope() noexcept : tracemill_scope() {}
  Scope(const Scope &) = delete;
  Scope &operator=(const Scope &) = delete;
  ~Scope() { end(); }

  void end() noexcept {
    if (__builtin_expect(ticket_ != 0, 0)) {
      tracemill_scope copy = *this;
      ticket_ = 0;
      tracemill_end_(&copy);
    }
  }
};

} // namespace tracemill

#define TRACEMILL_NUMBERED_SCOPE_(number, level, ...)                                             \
  ::tracemill::Scope tracemill_scope_##number;                                                    \
  TRACEMILL_BEGIN_AT(&tracemill_scope_##number, level, __VA_ARGS__)

#else

#define TRACEMILL_WITH_FIELDS_(call, ...)                                                         \
  {                                                                                               \
    const struct tracemill_field tracemill_fields_[] = {__VA_ARGS__};                             \
    call(&tracemill_here_, tracemill_fields_, sizeof tracemill_fields_ / sizeof *tracemill_fields_ - 1); \
  }

#define TRACEMILL_NUMBERED_SCOPE_(number, level, ...)                                             \
  struct tracemill_scope tracemill_scope_##number __attribute__((cleanup(tracemill_end))) =       \
      tracemill_no_scope_();                                                                      \
  TRACEMILL_BEGIN_AT(&tracemill_scope_##number, level, __VA_ARGS__)

#endif
#endif
