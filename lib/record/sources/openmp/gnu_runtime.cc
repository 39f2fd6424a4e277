// Tells the user of GNU's OpenMP runtime why nothing of it is recorded.
#include <optional>

#include "common/options/recording_options.h"
#include "common/os/loaded_objects.h"
#include "common/identity/run_info.h"
#include "record/recorder/producer.h"
#include "record/sources/sources.h"

namespace gpuprof::sources {
namespace {

using common::LoadedObject;

bool UsesGnuRuntime(bool program_only) {
  const auto calls_it = [program_only](const LoadedObject& object) {
    // Only the runtime itself has the second.
    return (object.is_program() || !program_only) &&
           object.Mentions("GOMP_parallel") &&
           !object.Mentions("GOMP_PLUGIN_fatal");
  };
  // LLVM's runtime takes the place of GNU's where both are loaded.
  const auto is_of_llvm = [](const LoadedObject& object) {
    return object.Mentions("__kmpc_fork_call");
  };
  return common::FindLoadedObject(calls_it) &&
         !common::FindLoadedObject(is_of_llvm);
}

}  // namespace

// Such a program gets a trace, to hold the reason.
void NoteGnuRuntime() {
  if (UsesGnuRuntime(/*program_only=*/true)) recorder::NoteActivity();
}

Started StartOpenMp(const Options& options, recorder::SourceOutput& out) {
  if (common::RunInfo::OfThisProcess().id == 0 ||
      !common::Traces(options, common::kOpenMp)) {
    return nullptr;
  }
  // Asked only once: in a forked child the loader's lock may be held for good.
  static constinit std::optional<bool> gnu;
  if (!gnu) gnu = UsesGnuRuntime(/*program_only=*/false);
  if (*gnu) {
    out.SetStatus({"OpenMP", format::SourceState::kUnavailable,
                   "GNU's runtime, libgomp, lacks OMPT. Use LLVM's: run with "
                   "LD_PRELOAD=libomp.so.5, or build with clang -fopenmp"});
  }
  return nullptr;
}

}  // namespace gpuprof::sources
