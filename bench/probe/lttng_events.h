/* The benchmark's events, for LTTng-UST. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "./lttng_events.h"
#if !defined(LTTNG_EVENTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define LTTNG_EVENTS_H
#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(bench, number, LTTNG_UST_TP_ARGS(int64_t, id),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int64_t, id, id)))

LTTNG_UST_TRACEPOINT_EVENT_CLASS(bench, named, LTTNG_UST_TP_ARGS(const char *, name, int64_t, id),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_string(name, name) lttng_ust_field_integer(int64_t, id, id)))
#define NAMED_EVENT(event) \
  LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(bench, named, bench, event, LTTNG_UST_TP_ARGS(const char *, name, int64_t, id))
NAMED_EVENT(text)
NAMED_EVENT(begin)
NAMED_EVENT(end)
NAMED_EVENT(off)
#undef NAMED_EVENT

#endif
#include <lttng/tracepoint-event.h>
