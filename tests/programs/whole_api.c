/* Uses all of the C interface. The end-to-end tests know its counts. */
#include <gpuprof/gpuprof.h>
#include <stdio.h>

static void Layer(int index) {
  GPUPROF_FUNCTION();
  GPUPROF_SCOPE("layer", index);
  GPUPROF_SCOPE("scaled", index * 0.5);
}

int main(void) {
  const gpuprof_option options[] = {{"output", "run.gpuprof"},
                                    {"buffer", "1M"}};
  const char* name = "dynamic";
  char path[256];
  gpuprof_range range = 0;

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
