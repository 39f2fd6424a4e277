// The keys and values that describe a run, such as its input deck or the
// version of a library.
#ifndef GPUPROF_LIB_COMMON_FORMAT_METADATA_H_
#define GPUPROF_LIB_COMMON_FORMAT_METADATA_H_

#include <string>

#include "common/format/fields.h"

namespace gpuprof::format {

struct Metadata {
  // NOLINTNEXTLINE(*-enum-initial-value)
  enum class Kind { kUser, kVersion, kBinding, kLast = kBinding };

  bool operator==(const Metadata&) const = default;

  GPUPROF_FIELD(1, std::string, key);
  GPUPROF_FIELD(2, std::string, value);
  GPUPROF_FIELD(3, Kind, kind) = Kind::kUser;
};

// The name of a kind in reports and exports.
inline const char* NameOf(Metadata::Kind kind) {
  constexpr const char* kNames[] = {"user", "version", "binding"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_METADATA_H_
