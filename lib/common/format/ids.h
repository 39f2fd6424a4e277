// The identifiers by which records refer to names, devices and streams.
#ifndef GPUPROF_LIB_COMMON_FORMAT_IDS_H_
#define GPUPROF_LIB_COMMON_FORMAT_IDS_H_

#include <compare>
#include <cstdint>
#include <utility>

namespace gpuprof::format {

// Means "none" for a name, a stream or an event, and "the host" for a device.
inline constexpr uint32_t kNoId = 0xFFFFFFFF;

// The index of a name: when recording, in the list of names of one chunk (a
// self-contained block of the trace), and when reading, in reader::NameTable.
// An index means nothing outside its table, so it has a type of its own. Code
// that moves records between tables, such as reader::Archive, finds the fields
// to translate by this type.
class NameId {
 public:
  // Implicit, so that kNoId can be assigned and compared.
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr NameId(uint32_t index = 0) : index_(index) {}

  [[nodiscard]] constexpr uint32_t index() const { return index_; }

  friend constexpr bool operator==(NameId, NameId) = default;
  friend constexpr std::strong_ordering operator<=>(NameId, NameId) = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, NameId id) {
    return Hash::combine(std::move(hash), id.index_);
  }

 private:
  uint32_t index_;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_IDS_H_
