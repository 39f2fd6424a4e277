// What each folder here offers, but for cupti. Where the build lacks its
// headers, absent.cc stands in. The functions' untyped arguments are those of
// the entry points in record/session/tool_entry_points.cc.
#ifndef GPUPROF_LIB_RECORD_SOURCES_SOURCES_H_
#define GPUPROF_LIB_RECORD_SOURCES_SOURCES_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "record/preload/mpi_attach.h"
#include "record/recorder/source.h"

namespace gpuprof::sources {

using Started = std::unique_ptr<recorder::Source>;

// At load: makes this library NVTX's tool, or passes events on to the one that
// is.
void SetUpNvtx();
int InjectIntoNvtx(void* get_table);
int InjectIntoNvtxExtension(void* module);
Started StartNvtx(const Options& options, recorder::SourceOutput& out);

GpuprofWrapMpi AttachToMpi(const char* path, GpuprofFindInMpi find);
Started StartMpi(const Options& options, recorder::SourceOutput& out);

void* StartOpenMpTool(unsigned version, const char* runtime);
void NoteGnuRuntime();
Started StartOpenMp(const Options& options, recorder::SourceOutput& out);

void RegisterWithOpenAcc(void* add, void* remove, void* look_up);

int32_t DescribeOpenClLayer(uint32_t what, size_t size, void* value,
                            size_t* size_out);
int32_t StartOpenClLayer(uint32_t entries, const void* below,
                         uint32_t* entries_out, const void** own);
int32_t EndOpenClLayer();
Started StartOpenCl(const Options& options, recorder::SourceOutput& out);

Started StartCpuSamples(const Options& options, recorder::SourceOutput& out);
Started StartOs(const Options& options, recorder::SourceOutput& out);

Started StartTelemetry(const Options& options, recorder::SourceOutput& out);

inline constexpr recorder::SourceStarter kBesidesCupti[] = {
    StartNvtx, StartMpi, StartOpenMp, StartOpenCl, StartCpuSamples, StartOs};

}  // namespace gpuprof::sources

#endif  // GPUPROF_LIB_RECORD_SOURCES_SOURCES_H_
