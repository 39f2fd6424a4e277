// The two LTTng-UST tracepoints of lttng_bench.cc. LTTng's macros include this
// file several times, which the unusual include guard allows.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER gpuprof_bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "lttng_events.h"

#if !defined(GPUPROF_BENCH_LTTNG_EVENTS_H_) || \
    defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define GPUPROF_BENCH_LTTNG_EVENTS_H_

#include <lttng/tracepoint.h>

// NOLINTBEGIN: the macros' own code.
LTTNG_UST_TRACEPOINT_EVENT(
    gpuprof_bench, begin, LTTNG_UST_TP_ARGS(uint32_t, name),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint32_t, name, name)))
LTTNG_UST_TRACEPOINT_EVENT(gpuprof_bench, end, LTTNG_UST_TP_ARGS(),
                           LTTNG_UST_TP_FIELDS())
// NOLINTEND

#endif

#include <lttng/tracepoint-event.h>
