// Derives the name of a GPUPROF_FUNCTION scope from the compiler's signature.
#ifndef GPUPROF_LIB_RECORD_RECORDER_FUNCTION_NAME_H_
#define GPUPROF_LIB_RECORD_RECORDER_FUNCTION_NAME_H_

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace gpuprof::recorder {

// Returns the qualified name in `signature`, a __PRETTY_FUNCTION__, such as
// "fem::Solver::apply". It leaves out template arguments, parameters and
// anonymous namespaces, so that GCC, Clang and nvcc give the same name. A
// lambda is called "lambda". `function` is the __func__, which is also the
// result if the signature is not understood. The result may be in `buffer`. It
// does not call malloc.
absl::string_view QualifiedName(absl::string_view signature,
                                absl::string_view function,
                                absl::Span<char> buffer);

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_FUNCTION_NAME_H_
