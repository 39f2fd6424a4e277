// Converts between lists of ranks and their compact text form. For example,
// "0-3,8-14:2" is 0, 1, 2, 3, 8, 10, 12 and 14.
#ifndef GPUPROF_LIB_COMMON_FORMAT_RANK_LIST_H_
#define GPUPROF_LIB_COMMON_FORMAT_RANK_LIST_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace gpuprof::format {

// A parsed list. It stores items such as "0-3" without expanding them.
class RankList {
 public:
  // Returns std::nullopt if `text` is malformed.
  static std::optional<RankList> Parse(absl::string_view text);
  // Returns the text for `ranks`, in the same order.
  static std::string Format(absl::Span<const uint32_t> ranks);

  [[nodiscard]] uint64_t size() const { return size_; }
  // Returns the rank at `index`, which must be less than size().
  [[nodiscard]] uint32_t operator[](uint64_t index) const;
  // Returns the first position of `rank` in the list, if it is there.
  [[nodiscard]] std::optional<uint32_t> IndexOf(uint32_t rank) const;

 private:
  // One item of the list, "first-last:step".
  struct Run {
    uint64_t index;  // The position of `first` in the whole list.
    uint32_t first;
    uint32_t last;
    uint32_t step;
  };

  std::vector<Run> runs_;
  uint64_t size_ = 0;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_RANK_LIST_H_
