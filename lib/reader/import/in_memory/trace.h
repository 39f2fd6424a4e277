// One process's trace in memory, for the formats whose events come in no order.
#ifndef GPUPROF_LIB_READER_IMPORT_IN_MEMORY_TRACE_H_
#define GPUPROF_LIB_READER_IMPORT_IN_MEMORY_TRACE_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/format/probes.h"
#include "common/format/telemetry.h"
#include "reader/model/model.h"
#include "reader/model/process_source.h"

namespace gpuprof::reader::loaded {

struct Trace : format::RecordTables<std::deque> {
  struct HostEvent {
    enum Kind : uint8_t { kScope, kRange, kMark, kStep };
    static constexpr int64_t kNever = INT64_MAX;

    int64_t begin_ns;
    int64_t end_ns;
    NameId name;
    uint32_t tid;
    // Of a range, the thread that ended it. Of a scope, its number as a step,
    // or format::kNoId.
    uint32_t detail;
    Kind kind;
    bool nests = true;
    bool unfinished = false;  // Its end is when it was last seen.
  };

  struct Sample {
    format::Span span;
    NameId counter;
    uint32_t tid;
    double value;
  };

  // Returns nothing for impossible times, and otherwise makes the trace last
  // that long.
  std::optional<format::Span> Cover(int64_t start_ns, int64_t duration_ns,
                                    int64_t correlation = 0);
  // A thread keeps the id that it asks for, unless that is zero or taken.
  uint32_t NewThread(uint32_t wanted);

  [[nodiscard]] bool empty() const { return first_ns > last_ns; }

  ProcessSummary summary = {
      .finished = true, .windows = 1, .counts_drops = false};
  // What to add to a time to count from 1970, if the file says.
  int64_t base_ns = 0;
  int64_t first_ns = INT64_MAX;
  int64_t last_ns = INT64_MIN;
  uint32_t made_up_tid = 1'000'000'000;
  std::map<uint32_t, std::string> thread_names;
  std::vector<format::Device> devices;
  std::deque<HostEvent> host;
  std::deque<Sample> samples;
  std::vector<format::PhysicalGpu> boards;
  std::deque<format::Sample> telemetry;
};

ProcessSource SourceOf(std::unique_ptr<Trace> trace, const Opening& opening);

}  // namespace gpuprof::reader::loaded

#endif  // GPUPROF_LIB_READER_IMPORT_IN_MEMORY_TRACE_H_
