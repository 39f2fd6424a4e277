// Tests that scopes work inside an allocator: this program replaces malloc and
// free with versions that record a scope. Recording starts in a static
// constructor.
#include <cstddef>
#include <gpuprof/gpuprof.hpp>
#include <thread>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-*)
extern "C" {
void* __libc_malloc(size_t size);
void __libc_free(void* memory);

void* malloc(size_t size) noexcept {
  GPUPROF_SCOPE("malloc", size);
  return __libc_malloc(size);
}

void free(void* memory) noexcept {
  GPUPROF_SCOPE_DYNAMIC("free");
  __libc_free(memory);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-*)

namespace {

const struct Static {
  Static() {
    gpuprof::start();
    GPUPROF_SCOPE("static constructor");
  }
} kStatic;

void Allocate() {
  // The thread's first scope is the one in malloc.
  free(malloc(1));
  GPUPROF_SCOPE("work");
  for (int i = 0; i < 10'000; ++i) {
    void* volatile memory = malloc(123'456);
    free(memory);
  }
}

}  // namespace

int main() {
  std::thread(Allocate).join();
  gpuprof::flush();
}
