// Parses the placeholders in output and process names: %h (host), %p (pid), %r
// (rank), %q{VAR} (environment variable) and %% (a percent sign).
#ifndef GPUPROF_LIB_COMMON_TRACE_FILES_PLACEHOLDERS_H_
#define GPUPROF_LIB_COMMON_TRACE_FILES_PLACEHOLDERS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuprof::common {

// A placeholder, or the literal text between placeholders.
struct NamePart {
  enum Kind : uint8_t { kText, kHost, kPid, kRank, kVariable, kUnknown };

  Kind kind = kText;
  // kText: the unescaped text. kVariable: the variable's name. Otherwise the
  // placeholder as written.
  std::string text;
  // The value of a kVariable, or null if it is not set.
  const char* value = nullptr;
};

std::vector<NamePart> ParsePlaceholders(absl::string_view name);

// Escapes "%", so that the result expands to `text` itself.
std::string EscapePlaceholders(absl::string_view text);

// Makes an unexpanded name absolute, so that the working directory may change
// before the name is expanded. A name that starts with an unset variable is
// returned unchanged.
std::string AbsoluteName(absl::string_view name);

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_TRACE_FILES_PLACEHOLDERS_H_
