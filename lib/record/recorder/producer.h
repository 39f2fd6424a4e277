// Controls the code that runs on the program's threads. producer.cc also
// defines the C functions behind scopes, ranges, counters and marks.
#ifndef GPUPROF_LIB_RECORD_RECORDER_PRODUCER_H_
#define GPUPROF_LIB_RECORD_RECORDER_PRODUCER_H_

#include <bit>
#include <cstdint>

#include "common/format/records.h"

namespace gpuprof::recorder {

struct ProducerSettings {
  uint64_t ceiling_bytes = 0;
  bool block_when_full = false;
  bool cycle_counter = true;
};

// Lets the program's threads record, until CloseWindow.
void OpenWindow(uint32_t number, const ProducerSettings& settings);
void CloseWindow();

// Adds what the threads have dropped since the last call to `losses`.
void TakeDrops(format::Losses& losses);

// For gpuprof's own threads, which could reach a scope in a malloc wrapper.
void NeverRecordThisThread();

void ResetProducersAfterFork();

// What an event may carry.
struct Number {
  enum Kind : uint32_t { kNone, kInteger, kReal };

  static Number Integer(int64_t value) {
    return {kInteger, static_cast<uint64_t>(value)};
  }
  static Number Real(double value) {
    return {kReal, std::bit_cast<uint64_t>(value)};
  }
  [[nodiscard]] double AsReal() const {
    return kind == kReal ? std::bit_cast<double>(bits)
                         : static_cast<double>(static_cast<int64_t>(bits));
  }

  Kind kind = kNone;
  uint64_t bits = 0;
};

// The events of gpuprof.h for the sources, which pass the id of a name.
uint64_t BeginScope(uint32_t name, Number number = {});
void EndScope(uint64_t scope);
uint64_t BeginRange(uint32_t name, Number number = {});
void EndRange(uint64_t range);
// A number is kept as a counter of the same name.
void Mark(uint32_t name, Number number = {});
void NameThisThread(uint32_t name);

uint64_t NewRangeId();
// Returns the range that goes on in place of an open scope of this thread, or
// zero. The scope must then be abandoned.
uint64_t MoveScopeToRange(uint64_t scope, uint64_t range);
// For a range that another thread has yet to make of its scope.
void EndRangeAhead(uint64_t range);
void CountDroppedScope();

// Does what any event does under `gpuprof run`: has recording begin.
void NoteActivity();

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_PRODUCER_H_
