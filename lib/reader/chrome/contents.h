// A Chrome-format trace in memory. Its events come in no order, so all have to
// be at hand before any is told.
#ifndef GPUPROF_LIB_READER_CHROME_CONTENTS_H_
#define GPUPROF_LIB_READER_CHROME_CONTENTS_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "reader/interval_player.h"
#include "reader/model.h"
#include "reader/name_table.h"

namespace gpuprof::reader::chrome {

struct Contents {
  struct HostEvent {
    enum Kind : uint8_t { kScope, kCall, kMark, kStep };
    static constexpr int64_t kNever = INT64_MAX;

    int64_t begin_ns;
    int64_t end_ns;
    NameId name;
    uint32_t tid;
    uint32_t correlation;
    Kind kind;
  };

  ProcessSummary summary;
  format::ClockPair clock;
  NameTable names;  // Its own, and not yet the job's.
  std::deque<HostEvent> host;
  std::deque<format::Kernel> kernels;
  std::deque<format::Copy> copies;
  std::vector<format::Device> devices;
  std::map<uint32_t, std::string> thread_names;
};

// A file that breaks off gives the events before the break.
absl::StatusOr<std::unique_ptr<Contents>> Parse(const std::string& path);

ProcessSummary Play(Contents& contents, NameTable& names,
                    const Audience& audience);

}  // namespace gpuprof::reader::chrome

#endif  // GPUPROF_LIB_READER_CHROME_CONTENTS_H_
