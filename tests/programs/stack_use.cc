// Prints how many bytes of the caller's stack each entry point of gpuprof uses.
// Each entry point is measured as the first call on a new thread.
#include "../support/stack_use.h"

#include <cstdio>
#include <utility>

#include "gpuprof/gpuprof.hpp"

int main() {
  const std::pair<const char*, void (*)()> calls[] = {
      {"start", [] { gpuprof_start(nullptr, 0); }},
      {"scope", [] { GPUPROF_SCOPE("scope"); }},
      {"dynamic", [] { GPUPROF_SCOPE_DYNAMIC("dynamic"); }},
      {"range", [] { const gpuprof::Range range("range"); }},
      {"counter", [] { GPUPROF_COUNTER("counter", 1); }},
      {"mark", [] { GPUPROF_MARK("mark"); }},
      {"step", [] { GPUPROF_STEP(); }},
      {"name", [] { gpuprof_set_thread_name("name", 4); }},
      {"many",
       [] {
         for (int i = 0; i < 100'000; ++i) {
           GPUPROF_SCOPE("many");
         }
       }},
      {"flush", [] { gpuprof_flush(); }},
      {"snapshot", [] { gpuprof_snapshot("snapshot.gpuprof"); }},
      {"stop", [] { gpuprof_stop(); }}};
  for (const auto& [name, call] : calls) {
    std::printf("%s %zu\n", name, StackUseOf(call));
  }
}
