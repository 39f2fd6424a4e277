// Decodes named arguments, by walking their signature and taking each value
// from the column of its type.
#include "reader/native/argument_decoder.h"

#include <memory>
#include <utility>

namespace gpuprof::reader::native {
namespace {

// These limits are far above what the recorder writes.
constexpr size_t kMaxTextBytes = 4096;
constexpr int kMaxArgumentsPerEvent = 255;
constexpr size_t kMaxArgumentsPerChunk = size_t{1} << 22;

}  // namespace

template <typename T>
T ArgumentDecoder::Take(absl::Span<const T>& column) {
  if (!cursor_.Require(!column.empty())) return {};
  const T value = column.front();
  column.remove_prefix(1);
  return value;
}

format::ArgumentValue ArgumentDecoder::DecodeValue(int type, Values& values) {
  if (type == proto::Signature::REAL) return Take(values.reals);
  const int64_t integer = Take(values.integers);
  const auto size = static_cast<uint64_t>(integer);
  if (type == proto::Signature::TEXT &&
      std::cmp_less(size, chunk_.names_size())) {
    texts_.resize(chunk_.names_size());
    if (texts_[size] == nullptr) {
      texts_[size] = std::make_shared<const std::string>(
          chunk_.names(static_cast<int>(size)));
      cursor_.Require(texts_[size]->size() <= kMaxTextBytes);
    }
    return texts_[size];
  }
  if (type == proto::Signature::INTEGERS && size <= values.integers.size()) {
    const absl::Span<const int64_t> list = values.integers.first(size);
    values.integers.remove_prefix(size);
    return std::vector(list.begin(), list.end());
  }
  cursor_.Require(type == proto::Signature::INTEGER);
  return integer;
}

bool ArgumentDecoder::Decode(uint32_t signature, Values& values,
                             format::Arguments& out) {
  if (!cursor_.Require(
          std::cmp_less(signature, chunk_.host().signatures_size()))) {
    return false;
  }
  const proto::Signature& keys =
      chunk_.host().signatures(static_cast<int>(signature));
  count_ += keys.key_size();
  cursor_.Require(keys.key_size() == keys.type_size() &&
                  keys.key_size() <= kMaxArgumentsPerEvent &&
                  count_ <= kMaxArgumentsPerChunk);
  for (int i = 0; i < keys.key_size() && cursor_.ok(); ++i) {
    out.push_back(
        {cursor_.Name(keys.key(i)), DecodeValue(keys.type(i), values)});
  }
  return cursor_.ok();
}

}  // namespace gpuprof::reader::native
