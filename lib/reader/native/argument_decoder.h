// Decodes the named arguments in a host chunk: those of the threads' scopes and
// marks, and those of the ranges.
#ifndef GPUPROF_LIB_READER_NATIVE_ARGUMENT_DECODER_H_
#define GPUPROF_LIB_READER_NATIVE_ARGUMENT_DECODER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "common/format/arguments.h"
#include "reader/native/column_cursor.h"
#include "trace.pb.h"

namespace gpuprof::reader::native {

// Invalid contents make `cursor` fail.
class ArgumentDecoder {
 public:
  // The unread values of one thread, or of the ranges.
  struct Values {
    static Values Of(const auto& message) {
      return {absl::MakeConstSpan(message.argument_integers()),
              absl::MakeConstSpan(message.argument_reals())};
    }

    absl::Span<const int64_t> integers;
    absl::Span<const double> reals;
  };

  ArgumentDecoder(const proto::Chunk& chunk, ColumnCursor& cursor)
      : chunk_(chunk), cursor_(cursor) {}

  // Consumes the values of one event, and appends its arguments to `out`.
  // Returns false if the chunk is invalid.
  bool Decode(uint32_t signature, Values& values, format::Arguments& out);

 private:
  format::ArgumentValue DecodeValue(int type, Values& values);
  template <typename T>
  T Take(absl::Span<const T>& column);

  const proto::Chunk& chunk_;
  ColumnCursor& cursor_;
  std::vector<format::ArgumentText>
      texts_;         // By the index of the chunk's name.
  size_t count_ = 0;  // The arguments decoded so far.
};

}  // namespace gpuprof::reader::native

#endif  // GPUPROF_LIB_READER_NATIVE_ARGUMENT_DECODER_H_
