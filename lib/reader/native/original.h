// How an export keeps what was known of the trace that it was made from.
#ifndef GPUPROF_LIB_READER_NATIVE_ORIGINAL_H_
#define GPUPROF_LIB_READER_NATIVE_ORIGINAL_H_

#include "reader/model/model.h"
#include "trace.pb.h"

namespace gpuprof::reader::native {

proto::Original OriginalOf(const ProcessSummary& summary);
// Keeps what is wrong with the export itself.
void TakeOver(const proto::Original& original, ProcessSummary& summary);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_ORIGINAL_H_
