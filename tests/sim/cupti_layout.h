// Lays records out as the CUPTI whose headers this is compiled against does.
#ifndef GPUPROF_TESTS_SIM_CUPTI_LAYOUT_H_
#define GPUPROF_TESTS_SIM_CUPTI_LAYOUT_H_

#include <cupti_activity.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "sim/record.h"

namespace nvsim {

// Zero for an unknown kind.
size_t RecordSize(uint32_t kind);

// Fields that the record does not set are filled with garbage. Not thread-safe,
// like the next.
void WriteRecord(const Record& record, uint32_t thread, uint8_t* out);
// Into a record that has been written.
void WriteTimes(const Record& record, uint8_t* out);

// Spoils the names that records point to, as cuptiFinalize does.
void PoisonNames();

// A call that these headers do not know gets a number above all that they do.
CUpti_CallbackId CallId(const std::string& name);
const char* CallName(CUpti_CallbackDomain domain, CUpti_CallbackId id);

}  // namespace nvsim

#endif  // GPUPROF_TESTS_SIM_CUPTI_LAYOUT_H_
