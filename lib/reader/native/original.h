// Converts between ProcessSummary and proto::Original. A .gpuprof file written
// by `gpuprof export` stores the summary of its source trace in that message,
// so that reports on the exported file show the same recorded time and
// warnings.
//
// The schema calls the summary's intervals `stretches`, and its warnings
// `caveats`.
#ifndef GPUPROF_LIB_READER_NATIVE_ORIGINAL_H_
#define GPUPROF_LIB_READER_NATIVE_ORIGINAL_H_

#include "reader/model/model.h"
#include "trace.pb.h"

namespace gpuprof::reader::native {

proto::Original EncodeOriginal(const ProcessSummary& summary);
// Replaces the fields of `summary` with those of the source trace. Counts of
// missing or damaged data are added instead, so that damage to the exported
// file itself is still reported.
void ApplyOriginal(const proto::Original& original, ProcessSummary& summary);

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_ORIGINAL_H_
