// The times of a log's rows. Those without a zone are local times.
#ifndef GPUPROF_LIB_READER_IMPORT_SMI_STAMPS_H_
#define GPUPROF_LIB_READER_IMPORT_SMI_STAMPS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuprof::reader::smi {

struct Stamp {
  static std::optional<Stamp> Of(absl::string_view text);

  // Since 1970, if 03/04 is in March and if it is in April. Without a date,
  // since the clock last went round.
  std::array<std::optional<int64_t>, 2> ns;
  int64_t round_ns = 0;  // Zero with a date.
  bool is_local = true;
};

// They count from 1970 only where the date is beyond doubt.
std::vector<int64_t> TimesOf(const std::vector<Stamp>& stamps);

}  // namespace gpuprof::reader::smi

#endif  // GPUPROF_LIB_READER_IMPORT_SMI_STAMPS_H_
