// Writes records in the binary layout of the CUPTI version whose headers this
// file is compiled against, and maps API call names to that version's ids.
#ifndef GPUPROF_TESTS_SIM_CUPTI_LAYOUT_H_
#define GPUPROF_TESTS_SIM_CUPTI_LAYOUT_H_

#include <cupti_activity.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "sim/record.h"

namespace nvsim {

// Returns the size of the struct for a CUpti_ActivityKind, or zero for an
// unknown kind.
size_t RecordSize(uint32_t kind);

// Writes `record` to `out`. `thread` is the thread id for the kinds that have
// one. Fields that the record does not set are filled with garbage. Not
// thread-safe.
void WriteRecord(const Record& record, uint32_t thread, uint8_t* out);
// Updates the start and end of a record that WriteRecord has written to `out`.
// Not thread-safe.
void WriteTimes(const Record& record, uint8_t* out);

// Overwrites the names that records point to, as cuptiFinalize invalidates
// them.
void PoisonNames();

// Returns the callback id of an API call. A name that these headers lack gets a
// new id above all of theirs.
CUpti_CallbackId CallId(const std::string& name);
// Returns null for an unknown id.
const char* CallName(CUpti_CallbackDomain domain, CUpti_CallbackId id);

}  // namespace nvsim

#endif  // GPUPROF_TESTS_SIM_CUPTI_LAYOUT_H_
