// Quotes text so that a POSIX shell reads it as a single word.
#ifndef GPUPROF_LIB_COMMON_FORMAT_SHELL_QUOTE_H_
#define GPUPROF_LIB_COMMON_FORMAT_SHELL_QUOTE_H_

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"

namespace gpuprof::format {

inline std::string QuotedForShell(absl::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_SHELL_QUOTE_H_
