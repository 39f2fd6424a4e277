// A reader of Python's pickle format that executes nothing. It accepts only
// the opcodes of protocols 2 to 5 that build plain data. Those that import,
// call or construct anything are refused.
#ifndef GPUPROF_LIB_READER_IMPORT_PICKLE_PICKLE_H_
#define GPUPROF_LIB_READER_IMPORT_PICKLE_PICKLE_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "reader/import/pickle/values.h"

namespace gpuprof::reader::pickle {

// Whether `start` begins like a pickle of protocol 2 to 5.
bool MayBePickle(absl::string_view start);

// Time and memory are linear in the size of `bytes`. Fails if the document has
// more than kMaxValues values, or its stack or memo that many entries. An
// integer that does not fit in 64 bits becomes None.
absl::StatusOr<Values> ReadPickle(absl::string_view bytes);

}  // namespace gpuprof::reader::pickle

#endif  // GPUPROF_LIB_READER_IMPORT_PICKLE_PICKLE_H_
