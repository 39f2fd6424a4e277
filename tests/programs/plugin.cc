// A shared library that links gpuprof, and records scopes while it is loaded,
// used and unloaded. plugin_host.cc loads it.
#include <gpuprof/gpuprof.hpp>

namespace {

const struct Static {
  Static() { GPUPROF_SCOPE("plugin constructor"); }
  ~Static() { GPUPROF_SCOPE("plugin destructor"); }
} kStatic;

}  // namespace

extern "C" void Work() { GPUPROF_SCOPE("plugin work"); }
extern "C" bool Start() { return gpuprof::start().ok(); }
extern "C" bool Stop() { return gpuprof::stop().ok(); }
