// Encodes the records of probes.h for one chunk.
#ifndef GPUPROF_LIB_COMMON_FORMAT_PROBE_TABLES_H_
#define GPUPROF_LIB_COMMON_FORMAT_PROBE_TABLES_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "common/format/probes.h"
#include "common/format/wire.h"

namespace gpuprof::format {

// kNoId becomes zero.
constexpr uint32_t PlusOne(uint32_t id) { return id + 1; }

class ProbeTables {
 public:
  // Returns its row, which an equal frame shares.
  uint32_t Add(const Frame& frame);
  void Add(const StackSample& sample);
  void Add(const OsCall& call);
  void Add(const HwCounterSample& measurement);
  void Add(const Stall& stall);

  [[nodiscard]] size_t size() const { return bytes_; }
  // As fields of GpuEvents.
  [[nodiscard]] Message Encode() const;

 private:
  template <size_t kCount>
  struct Timed {
    template <typename... Values>
    size_t AddRow(const Span& span, Values... values) {
      return spans.AddRow(start.Next(span.start_ns), span.duration_ns, 0) +
             own.AddRow(values...);
    }
    [[nodiscard]] Message Encode() const {
      return own.Encode(3, Message().Bytes(1, spans.Encode().bytes()));
    }

    Delta start;
    Columns<3> spans;
    Columns<kCount> own;
  };

  size_t bytes_ = 0;
  absl::flat_hash_map<Frame, uint32_t> rows_;
  Columns<6> frames_;
  Timed<6> samples_;
  Timed<2> os_calls_;
  Timed<3> measurements_;
  VarintColumn metrics_;
  std::string values_;
  Timed<5> stalls_;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_PROBE_TABLES_H_
