// A source feeds one kind of data, such as NVTX ranges or CPU samples, into the
// trace. This header has the entry points of every source in this folder except
// CUPTI, whose entry points are in cupti/cupti_source.h. If the build lacks a
// source's headers, absent.cc provides stubs. The void* arguments are passed on
// from record/session/tool_entry_points.cc, and are untyped to keep that file
// free of vendor headers.
#ifndef GPUPROF_LIB_RECORD_SOURCES_SOURCES_H_
#define GPUPROF_LIB_RECORD_SOURCES_SOURCES_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "common/format/control.h"
#include "record/preload/mpi_attach.h"
#include "record/recorder/source.h"
#include "record/sources/cupti/cupti_source.h"

namespace gpuprof::sources {

// The functions below that return a SourcePtr are recorder::SourceStarters,
// called when a recording window (start() to stop()) opens. Null means that the
// recorder has nothing to collect from the source. NVTX, MPI and OpenMP always
// return null, because they record directly on the program's threads; their
// starters only apply options and report a status.
using SourcePtr = std::unique_ptr<recorder::Source>;

// Called at load time. Registers this library as the NVTX tool or, if another
// tool is registered, forwards gpuprof's events to that tool.
void SetUpNvtx();

// Implement InitializeInjectionNvtx2 and InitializeInjectionNvtxExtension.
int InjectIntoNvtx(void* get_table);
int InjectIntoNvtxExtension(void* module);
SourcePtr StartNvtx(const Options& options, recorder::SourceOutput& out);

// Implements gpuprof_detail_attach_mpi; see record/preload/mpi_attach.h.
GpuprofWrapMpi AttachToMpi(const char* path, GpuprofFindInMpi find);
SourcePtr StartMpi(const Options& options, recorder::SourceOutput& out);

// Implements ompt_start_tool.
void* StartOpenMpTool(unsigned version, const char* runtime);

// Under `gpuprof run`, recording starts at the first event. GNU libgomp lacks
// OMPT and produces none. So if the program uses libgomp, this starts
// recording, and the trace can say why it has no OpenMP events.
void NoteGnuRuntime();
SourcePtr StartOpenMp(const Options& options, recorder::SourceOutput& out);

// Implements acc_register_library.
void RegisterWithOpenAcc(void* add, void* remove, void* look_up);

// Implement clGetLayerInfo, clInitLayer and clDeinitLayer, and return OpenCL
// error codes. `below` is the dispatch table of the next layer, and `*own`
// receives that of this layer.
int32_t DescribeOpenClLayer(uint32_t what, size_t size, void* value,
                            size_t* size_out);
int32_t StartOpenClLayer(uint32_t entries, const void* below,
                         uint32_t* entries_out, const void** own);
int32_t EndOpenClLayer();
SourcePtr StartOpenCl(const Options& options, recorder::SourceOutput& out);

// Samples the call stacks of the program's threads.
SourcePtr StartCpuSamples(const Options& options, recorder::SourceOutput& out);

// Samples the stacks of Python's threads, also while they wait.
SourcePtr StartPython(const Options& options, recorder::SourceOutput& out);
// Adds the current stack of each Python thread.
void DescribePythonThreads(format::LiveStatus& status);

// Records blocking libc calls.
SourcePtr StartOs(const Options& options, recorder::SourceOutput& out);

// Samples GPU and host state, such as power and utilization.
SourcePtr StartTelemetry(const Options& options, recorder::SourceOutput& out);

// All sources, in the order in which they start when a recording window opens.
// Telemetry follows CUPTI because by default telemetry samples only if CUDA is
// being recorded.
inline constexpr recorder::SourceStarter kAllSources[] = {
    StartNvtx,   StartMpi, StartOpenMp,        StartOpenCl,   StartCpuSamples,
    StartPython, StartOs,  cupti::StartSource, StartTelemetry};

}  // namespace gpuprof::sources

#endif  // GPUPROF_LIB_RECORD_SOURCES_SOURCES_H_
