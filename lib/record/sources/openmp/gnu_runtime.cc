// Detects programs that use GNU's OpenMP runtime, libgomp. It has no OMPT,
// OpenMP's interface for tools, so nothing can be recorded, and the trace gets
// a status that says why.
#include <optional>

#include "common/identity/run_info.h"
#include "common/options/recording_options.h"
#include "common/os/loaded_objects.h"
#include "record/recorder/producer.h"
#include "record/sources/sources.h"

namespace gpuprof::sources {
namespace {

using common::LoadedObject;

// Whether a loaded binary has parallel regions that libgomp runs. With
// `program_only`, only the executable is considered, and not its libraries.
bool UsesGnuRuntime(bool program_only) {
  const auto calls_libgomp = [program_only](const LoadedObject& object) {
    // libgomp itself has both GOMP_parallel and GOMP_PLUGIN_fatal. A binary
    // that uses it has only the first.
    return (object.is_program() || !program_only) &&
           object.HasSymbol("GOMP_parallel") &&
           !object.HasSymbol("GOMP_PLUGIN_fatal");
  };
  // If both runtimes are loaded, LLVM's replaces GNU's.
  const auto is_llvm_openmp = [](const LoadedObject& object) {
    return object.HasSymbol("__kmpc_fork_call");
  };
  return common::FindLoadedObject(calls_libgomp) &&
         !common::FindLoadedObject(is_llvm_openmp);
}

}  // namespace

// Under `gpuprof run`, recording starts at the first event, and libgomp
// produces none. So this starts recording in a program that uses libgomp, so
// that there is a trace to hold the status.
void NoteGnuRuntime() {
  if (UsesGnuRuntime(/*program_only=*/true)) recorder::NoteActivity();
}

// Only sets the status, and always returns null: OMPT's callbacks (tool.cc) do
// the recording. OpenMP is recorded only under `gpuprof run`. The run id, which
// `gpuprof run` gives to the processes that it starts, is zero in any other
// process.
SourcePtr StartOpenMp(const Options& options, recorder::SourceOutput& out) {
  if (common::RunInfo::OfThisProcess().id == 0 ||
      !common::IsTraced(options, common::kOpenMp)) {
    return nullptr;
  }
  // Checked only once, because in a forked child the dynamic loader's lock may
  // be held forever.
  static constinit std::optional<bool> uses_libgomp;
  if (!uses_libgomp) uses_libgomp = UsesGnuRuntime(/*program_only=*/false);
  if (*uses_libgomp) {
    out.SetStatus({"OpenMP", format::SourceState::kUnavailable,
                   "GNU's runtime, libgomp, lacks OMPT. Use LLVM's: run with "
                   "LD_PRELOAD=libomp.so.5, or build with clang -fopenmp"});
  }
  return nullptr;
}

}  // namespace gpuprof::sources
