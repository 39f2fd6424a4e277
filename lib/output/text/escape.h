// Escapes and shortens names for display. Names come from the profiled program
// or from a trace file, so they may contain any bytes and have any length.
#ifndef GPUPROF_LIB_OUTPUT_TEXT_ESCAPE_H_
#define GPUPROF_LIB_OUTPUT_TEXT_ESCAPE_H_

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace gpuprof::output {

// Replaces each byte that is not part of valid UTF-8 with \xNN. Unlike a
// replacement character, this keeps different names distinct.
std::string ValidUtf8(absl::string_view bytes);

// Like ValidUtf8, but also escapes control characters, so that a name cannot
// send escape sequences to a terminal.
std::string Printable(absl::string_view bytes);

// Returns the number of terminal columns that `text` occupies. This and the
// functions below expect text that Printable has already escaped.
size_t DisplayWidth(absl::string_view text);

// Shortens `text` to at most `width` columns, by replacing its end with "...".
std::string Truncate(absl::string_view text, size_t width);
// Like Truncate, but replaces the middle. The end gets a third of the width.
std::string TruncateMiddle(absl::string_view text, size_t width);

// Shortens a C++ signature to at most `width` columns. Removes the parameters
// first, then template arguments from the innermost level outwards, and finally
// the middle of what is left.
std::string ShortenSignature(absl::string_view signature, size_t width);

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_TEXT_ESCAPE_H_
