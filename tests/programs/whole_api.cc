// A test program that uses all of gpuprof's C++ interface, and records the same
// events as whole_api.c. With the argument "rest" it runs WithoutSession
// instead.
#include <chrono>
#include <gpuprof/gpuprof.hpp>
#include <iostream>
#include <string>

namespace {

void Layer(int index) {
  GPUPROF_FUNCTION();
  GPUPROF_SCOPE("layer", index);
  GPUPROF_SCOPE("scaled", index * 0.5);
}

// Sets each member of Options, so that removing or retyping one fails the
// build. The values are arbitrary.
gpuprof::Options EveryOption() {
  using std::chrono::milliseconds;
  gpuprof::Options options;
  options.output = "rest.gpuprof";
  options.overwrite = options.quiet = options.control = true;
  options.buffer = options.gpu_buffer = options.ring = 1U << 24U;
  options.rotate = options.keep = 0;
  options.on_full = gpuprof::OnFull::kBlock;
  options.flush_interval = options.snapshot_interval = milliseconds(500);
  options.disk_wait = options.gpu_wait = std::chrono::minutes(1);
  options.cupti_wait = std::chrono::minutes(1);
  options.gpu_detail = gpuprof::GpuDetail::kFull;
  options.journal = true;
  options.detail = gpuprof::Detail::kFull;
  options.summary_interval = std::chrono::minutes(1);
  options.snapshot_on = "never>1s";
  options.clock = gpuprof::Clock::kSystem;
  options.trace = "cuda,nvtx";
  options.delay = options.duration = milliseconds(0);
  options.steps = options.capture = options.detail_ranks = "";
  options.process_name = "named";
  options.gpu = options.unified_memory = false;
  options.graphs = gpuprof::Graphs::kWhole;
  options.cupti_library = options.metrics = options.kernels = "";
  options.telemetry = gpuprof::Telemetry::kOff;
  options.telemetry_interval = options.sample_interval = milliseconds(100);
  options.sample_cpu = options.sample_gpu = options.sample_pc = false;
  options.os_threshold = milliseconds(1);
  options.source_lines = options.replay = options.summary = false;
  options.domains = options.metadata = "";
  return options;
}

// Checks the default options, and records with start() and stop() instead of a
// Session. Returns 0 on success.
int WithoutSession() {
  const gpuprof::Options defaults;
  if (defaults.on_full != gpuprof::OnFull::kDrop ||
      defaults.gpu_detail != gpuprof::GpuDetail::kStandard ||
      defaults.gpu_detail == gpuprof::GpuDetail::kKernels ||
      defaults.detail == gpuprof::Detail::kSummary ||
      defaults.graphs != gpuprof::Graphs::kNodes ||
      defaults.clock != gpuprof::Clock::kAuto ||
      defaults.telemetry != gpuprof::Telemetry::kAuto ||
      defaults.telemetry == gpuprof::Telemetry::kAll) {
    return 1;
  }
  const gpuprof::Status status = gpuprof::start(EveryOption());
  if (!status.ok() || gpuprof::start().code() != GPUPROF_WRONG_STATE) return 1;
  gpuprof::set_metadata("deck", "sedov.in");
  gpuprof::Range moved;
  moved = gpuprof::Range("range", {gpuprof::arg("n", 3), gpuprof::items(1)});
  moved.end();
  if (gpuprof::totals().size() != 1) return 1;
  return gpuprof::stop().ok() ? gpuprof::snapshot("").code() : 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1 && *argv[1] == 'r') return WithoutSession();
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
