// The parallel regions that this thread is in, and its open ranges there.
//
// LLVM's runtime tells a worker that a region has ended only when the next one
// begins, which would count its idle time as a wait at the barrier. So the
// thread that began a region ends its workers' ranges too.
#ifndef GPUPROF_LIB_RECORD_SOURCES_OPENMP_REGIONS_H_
#define GPUPROF_LIB_RECORD_SOURCES_OPENMP_REGIONS_H_

#include <atomic>
#include <cstdint>

namespace gpuprof::openmp {

using OpenRange = std::atomic<uint64_t>;

uint64_t Begin(const char* construct, const void* code);
// Whichever thread comes first ends it.
void End(OpenRange& range);

struct Region;

// Null for want of memory. It lasts until its first seat is left.
Region* BeginRegion(unsigned threads, const void* code);
// `region` is null for one that is not recorded.
void BeginImplicitTask(Region* region, unsigned index);
void LeaveSeat();

bool& InLeague();
void StopIdling();
bool IsInAnyRegion();

// Also while its thread runs other tasks. Never in a region without a seat.
bool ImplicitTaskWaits();
void SetImplicitTaskWaits(bool waits);

// A work-sharing construct.
OpenRange& Work();
// A wait, or an explicit task.
OpenRange& Activity();
void BeginWait(const char* name, const void* code);
// Workers get no address for the barrier that ends a region.
const void* OrRegion(const void* code);

}  // namespace gpuprof::openmp

#endif  // GPUPROF_LIB_RECORD_SOURCES_OPENMP_REGIONS_H_
