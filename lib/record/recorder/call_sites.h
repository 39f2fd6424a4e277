// Gives a name id to an event of gpuprof's own API, with its domain and its
// place in the source code, and applies the domain's level. Nothing here calls
// malloc.
#ifndef GPUPROF_LIB_RECORD_RECORDER_CALL_SITES_H_
#define GPUPROF_LIB_RECORD_RECORDER_CALL_SITES_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "gpuprof/gpuprof.h"

namespace gpuprof::recorder {

// Returns the style id (styles.h) for a domain and a source location, or zero
// if both strings are null or empty.
uint32_t StyleOfSource(const char* domain, const char* file, uint32_t line);

// Handles the first event at a macro's site. Points the site to the level of
// its domain, and returns its name id, or zero if the domain's level excludes
// it.
uint32_t RegisterSite(gpuprof_detail_site& site);

// Returns the name id of `event`, or zero if the event is not to be recorded.
uint32_t NameOfEvent(const gpuprof_event& event);

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_CALL_SITES_H_
