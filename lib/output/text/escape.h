// Makes users' names, which may hold any bytes, safe to print.
#ifndef GPUPROF_LIB_OUTPUT_TEXT_ESCAPE_H_
#define GPUPROF_LIB_OUTPUT_TEXT_ESCAPE_H_

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace gpuprof::output {

// Spells bytes that are not UTF-8 as \xNN, which keeps different names apart.
std::string ValidUtf8(absl::string_view bytes);

// Also spells out control characters, so that a name cannot steer a terminal.
std::string Printable(absl::string_view bytes);

// The terminal columns that printable text takes.
size_t WidthOf(absl::string_view text);

// Cuts printable text to `width` columns, ending it in "..." if it did.
std::string Fit(absl::string_view text, size_t width);
// The same, but keeps the end too.
std::string FitEnds(absl::string_view text, size_t width);

// The same for a C++ signature, which first loses its parameters and then its
// template arguments, innermost first.
std::string FitSignature(absl::string_view signature, size_t width);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_TEXT_ESCAPE_H_
