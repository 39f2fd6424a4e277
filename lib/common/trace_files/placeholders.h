// The syntax of %h, %p, %r, %q{VAR} and %% in names of files and processes.
#ifndef GPUPROF_LIB_COMMON_TRACE_FILES_PLACEHOLDERS_H_
#define GPUPROF_LIB_COMMON_TRACE_FILES_PLACEHOLDERS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace gpuprof::common {

struct NamePart {
  enum Kind : uint8_t { kText, kHost, kPid, kRank, kVariable, kUnknown };

  Kind kind = kText;
  // What kText stands for, a variable's name, or else the part as written.
  std::string text;
  const char* value = nullptr;  // Of a variable that is set.
};

std::vector<NamePart> PartsOfName(absl::string_view name);

// A name that stands for `text` itself.
std::string AsLiteralName(absl::string_view text);

// So that the folder may change before the name is filled in. One that begins
// with a variable which is not set yet stays as it is.
std::string AbsoluteName(absl::string_view name);

}  // namespace gpuprof::common

#endif  // GPUPROF_LIB_COMMON_TRACE_FILES_PLACEHOLDERS_H_
