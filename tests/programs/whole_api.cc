// Uses all of the C++ interface, and records the same as whole_api.c.
#include <gpuprof/gpuprof.hpp>
#include <iostream>
#include <string>

namespace {

void Layer(int index) {
  GPUPROF_FUNCTION();
  GPUPROF_SCOPE("layer", index);
  GPUPROF_SCOPE("scaled", index * 0.5);
}

}  // namespace

int main() {
  gpuprof::Options options;
  options.output = "run.gpuprof";
  options.buffer = 1U << 20U;
  {
    const gpuprof::Session session(options);
    if (!session.status().ok()) {
      std::cout << "not recording: " << session.status().message() << '\n';
    }
    gpuprof::set_thread_name("main");
    gpuprof::Range range("range");
    const std::string name = "dynamic";
    for (int i = 0; i < 3; ++i) {
      GPUPROF_SCOPE("forward");
      GPUPROF_SCOPE_DYNAMIC(name);
      Layer(i);
      GPUPROF_COUNTER("loss", 0.25);
      GPUPROF_MARK("checkpoint");
      GPUPROF_STEP();
    }
    range.end();
    gpuprof::flush();
    if (gpuprof::is_recording()) gpuprof::snapshot("snapshot.gpuprof");
  }
  std::cout << "ran to the end, with "
            << (gpuprof::output_path().empty() ? "no trace" : "a trace")
            << '\n';
}
