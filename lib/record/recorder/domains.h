// The level of detail at which each domain (GPUPROF_DOMAIN) is recorded. The
// levels are in this library, and a call site has a pointer to its domain's. So
// the program may unload a library that has such sites. All functions are
// thread-safe.
#ifndef GPUPROF_LIB_RECORD_RECORDER_DOMAINS_H_
#define GPUPROF_LIB_RECORD_RECORDER_DOMAINS_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuprof::recorder {

// Returns the level of the domain whose name has the id `domain`: the finest
// that is recorded, or 0. Read it atomically. It does not call malloc.
const uint32_t* LevelOfDomain(uint32_t domain);

// Sets all levels from a valid value of the option `domains`.
void SetDomainLevels(absl::string_view rules);

// The domains that have been passed to LevelOfDomain, with their levels.
std::vector<std::pair<std::string, uint32_t>> ListDomains();

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_DOMAINS_H_
