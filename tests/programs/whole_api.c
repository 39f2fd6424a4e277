/* A test program that uses all of gpuprof's C interface. The end-to-end tests
 * check how many scopes, marks and counter samples it records. With the
 * argument "rest" it runs WithoutMacros instead, and with "arguments"
 * WithArguments. */
#include <gpuprof/gpuprof.h>
#include <stdio.h>

static void Layer(int index) {
  GPUPROF_FUNCTION();
  GPUPROF_SCOPE("layer", index);
  GPUPROF_SCOPE("scaled", index * 0.5);
}

/* Calls the functions that the macros expand to, and those that language
 * bindings use. Returns 0 on success. A gpuprof_site holds a constant name. A
 * span is a scope that may end in any order, and a range is an interval that
 * has no parent. */
static int WithoutMacros(void) {
  static gpuprof_site site = {"site", 0};
  const gpuprof_option output = {"output", "rest.gpuprof"};
  const gpuprof_option unknown = {"no_such_option", ""};
  const gpuprof_number number = {1, 0, 2.5};
  const gpuprof_code refused = gpuprof_start(&unknown, 1).code;
  gpuprof_span span = 0;

  gpuprof_start(&output, 1);
  if (refused != GPUPROF_BAD_OPTION ||
      gpuprof_start(NULL, 0).code != GPUPROF_WRONG_STATE ||
      gpuprof_snapshot("/dev/null/no.gpuprof").code != GPUPROF_SYSTEM_ERROR) {
    return 1;
  }
  gpuprof_scope_end(gpuprof_scope_begin(&site));
  gpuprof_scope_end(gpuprof_scope_begin_int(&site, 1));
  gpuprof_scope_end(gpuprof_scope_begin_real(&site, 1.5));
  span = gpuprof_span_begin("span", 4, &number);
  {
    const gpuprof_scope scope = gpuprof_scope_begin_dynamic("site", 4);
    gpuprof_span_end(span);
    gpuprof_scope_end(scope);
  }
  gpuprof_range_end(gpuprof_range_begin_number("range", 5, &number));
  gpuprof_counter(&site, GPUPROF_VERSION_MAJOR + GPUPROF_VERSION_MINOR +
                             GPUPROF_VERSION_PATCH);
  gpuprof_counter_dynamic("site", 4, 7);
  gpuprof_mark(&site);
  gpuprof_mark_dynamic("site", 4);
  gpuprof_step();
  {
    const gpuprof_scope outer = gpuprof_scope_begin_dynamic("outer", 5);
    gpuprof_scope_begin_dynamic("abandoned", 9);
    gpuprof_scope_end(outer);
  }
  return gpuprof_stop().code;
}

GPUPROF_DOMAIN(library, "library", GPUPROF_MAX_LEVEL);

static void InLibrary(void) { GPUPROF_FUNCTION_IN(library, 1); }

/* Records arguments, work, requests, domains and metadata. Returns 0 on
 * success. */
static int WithArguments(void) {
  const gpuprof_option output = {"output", "arguments.gpuprof"};
  const int64_t ids[] = {7, 8};
  const gpuprof_arg args[GPUPROF_MAX_ARGS] = {
      {"n", GPUPROF_INTEGER, 0, {3}},
      {"x", GPUPROF_REAL, 0, {.real = 0.5}},
      {"s", GPUPROF_TEXT, 2, {.text = "cg"}},
      {"requests", GPUPROF_INTEGERS, 2, {.integers = ids}}};
  const gpuprof_event event = {"event",   5,          args, 4,
                               "library", "solver.c", 12,   1};
  gpuprof_session session = 0;
  gpuprof_total total = {"", "", 0, 0};

  gpuprof_session_begin(&output, 1, &session);
  gpuprof_set_metadata("deck", "sedov.in");
  {
    GPUPROF_SCOPE("solve", GPUPROF_ARG("n", 3), GPUPROF_ARG("x", 0.5),
                  GPUPROF_ARG("s", "cg"), GPUPROF_BYTES(8), GPUPROF_REQUEST(7));
    GPUPROF_SCOPE_IN(library, 1, "kernel", GPUPROF_ITEMS(1), GPUPROF_FLOPS(2),
                     GPUPROF_FP32_FLOPS(3), GPUPROF_FP64_FLOPS(4),
                     GPUPROF_REQUESTS(ids, 2));
    GPUPROF_MARK_IN(library, 2, "too fine");
    GPUPROF_COUNTER_IN(library, 2, "too fine", 1);
    InLibrary();
    gpuprof_scope_end(gpuprof_scope_begin_event(&event));
    gpuprof_span_end(gpuprof_span_begin_event(&event));
    gpuprof_range_end(gpuprof_range_begin_event(&event));
    gpuprof_mark_event(&event);
  }
  if (gpuprof_totals(&total, 1) != 4 || total.total_ns <= 0) return 1;
  return gpuprof_session_end(session).code;
}

int main(int argc, char** argv) {
  const gpuprof_option options[] = {{"output", "run.gpuprof"},
                                    {"buffer", "1M"}};
  const char* name = "dynamic";
  char path[256];
  gpuprof_range range = 0;

  if (argc > 1 && *argv[1] == 'r') return WithoutMacros();
  if (argc > 1 && *argv[1] == 'a') return WithArguments();
  const gpuprof_status status = gpuprof_start(options, 2);
  if (status.code != GPUPROF_OK) printf("not recording: %s\n", status.message);
  gpuprof_set_thread_name("main", 4);
  range = gpuprof_range_begin("range", 5);
  for (int i = 0; i < 3; ++i) {
    GPUPROF_SCOPE("forward");
    GPUPROF_SCOPE_DYNAMIC(name);
    Layer(i);
    GPUPROF_COUNTER("loss", 0.25);
    GPUPROF_MARK("checkpoint");
    GPUPROF_STEP();
  }
  gpuprof_range_end(range);
  gpuprof_flush();
  if (gpuprof_is_recording()) gpuprof_snapshot("snapshot.gpuprof");
  gpuprof_stop();
  printf("ran to the end, with %s\n",
         gpuprof_output_path(path, sizeof(path)) > 0 ? "a trace" : "no trace");
  return 0;
}
