// Controls the code that runs on the program's threads. producer.cc also
// defines the C functions behind scopes, ranges, counters and marks.
#ifndef GPUPROF_LIB_RECORDER_PRODUCER_H_
#define GPUPROF_LIB_RECORDER_PRODUCER_H_

#include <cstdint>

#include "format/records.h"

namespace gpuprof::recorder {

struct ProducerSettings {
  uint64_t ceiling_bytes = 0;
  bool block_when_full = false;
  bool cycle_counter = true;
};

// A number that no earlier window of this process had.
uint32_t NewWindowNumber();

// Lets the program's threads record, until CloseWindow.
void OpenWindow(uint32_t number, const ProducerSettings& settings);
void CloseWindow();

// Adds what the threads have dropped since the last call to `losses`.
void TakeDrops(format::Losses& losses);

// For gpuprof's own threads, which could reach a scope in a malloc wrapper.
void NeverRecordThisThread();

void ResetProducersAfterFork();

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORDER_PRODUCER_H_
