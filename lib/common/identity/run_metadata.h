// The keys and values that describe this process's run: the user's own, the
// versions of its libraries, and its CPU binding. All functions are
// thread-safe.
#ifndef GPUPROF_LIB_COMMON_IDENTITY_RUN_METADATA_H_
#define GPUPROF_LIB_COMMON_IDENTITY_RUN_METADATA_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "common/format/metadata.h"

namespace gpuprof::common {

// Sets a key, or removes it if `value` is nullopt. Fails beyond the limits that
// gpuprof.h states.
absl::Status SetMetadata(format::Metadata::Kind kind, absl::string_view key,
                         std::optional<absl::string_view> value);

// Looks for known libraries among the mapped files, and takes their versions
// from the files' names. It does not replace a version that SetMetadata has
// set.
void FindLibraryVersions();

// A number that changes whenever a key does.
uint64_t MetadataRevision();
std::vector<format::Metadata> ReadMetadata();

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_IDENTITY_RUN_METADATA_H_
