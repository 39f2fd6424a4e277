// The pauses of a Python program. bindings/python/gpuprof/_pauses.py records
// the first three as scopes. Waits for the GIL are found by sampling.
#ifndef GPUPROF_LIB_ANALYSIS_NAMES_PAUSES_H_
#define GPUPROF_LIB_ANALYSIS_NAMES_PAUSES_H_

#include <array>
#include <optional>

#include "reader/model/name_table.h"

namespace gpuprof::analysis {

enum Pause : uint8_t {
  kGarbageCollection,
  kCompilation,
  kRecompilation,
  kGilWait,
  kPauseKinds
};

struct PauseNames {
  absl::string_view scope;
  absl::string_view rule;
  absl::string_view activity;  // Continues "The program spent 2 s ".
  absl::string_view remedy;
};

inline constexpr std::array<PauseNames, kPauseKinds> kPauseNames = {{
    {"garbage collection", "garbage-collection", "collecting garbage",
     "Call gc.freeze() after set-up, so that collections skip the objects that "
     "live on. With several ranks, call gc.disable(), and gc.collect() on all "
     "ranks in the same step, such as every 100th. Remove other calls of "
     "gc.collect() from the loop."},
    {"compilation", "compilation", "compiling functions for their first call",
     "This happens once, so exclude it with --from or warm up first. To "
     "shorten it, keep the compiler's cache between runs: "
     "TORCHINDUCTOR_CACHE_DIR, or JAX_COMPILATION_CACHE_DIR."},
    {"recompilation", "recompilation", "compiling functions again",
     "Pad inputs to a few fixed shapes, and pass values that change as "
     "tensors. In PyTorch, TORCH_LOGS=recompiles names the guard that failed, "
     "and torch._dynamo.mark_dynamic() lets a dimension vary. In JAX, "
     "JAX_EXPLAIN_CACHE_MISSES=1 gives the reason."},
    {"", "gil-contention", "waiting for the GIL",
     "Move the work of the thread that holds the GIL to another process, such "
     "as a DataLoader worker, or to a library that releases the GIL. A smaller "
     "sys.setswitchinterval() shortens each wait for Python code."},
}};

// Ends the evidence of a finding on the GIL.
inline constexpr char kGilHolderSentence[] =
    " The Python line is that of the thread that held it.";

// Returns the kind of pause that a scope stands for, if any.
inline std::optional<Pause> PauseOf(const reader::NameTable& names,
                                    format::NameId scope) {
  if (scope == format::kNoId) return std::nullopt;
  for (const Pause pause : {kGarbageCollection, kCompilation, kRecompilation}) {
    if (names[scope] == kPauseNames[pause].scope &&
        names.DomainOf(scope) == "python") {
      return pause;
    }
  }
  return std::nullopt;
}

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_NAMES_PAUSES_H_
