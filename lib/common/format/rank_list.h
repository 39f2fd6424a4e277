// Lists of ranks as text: "0-3,8-14:2" is 0, 1, 2, 3, 8, 10, 12 and 14.
#ifndef GPUPROF_LIB_COMMON_FORMAT_RANK_LIST_H_
#define GPUPROF_LIB_COMMON_FORMAT_RANK_LIST_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace gpuprof::format {

class RankList {
 public:
  static std::optional<RankList> Parse(absl::string_view text);
  // Keeps their order.
  static std::string TextOf(absl::Span<const uint32_t> ranks);

  [[nodiscard]] uint64_t size() const { return size_; }
  // `place` must be below the size.
  [[nodiscard]] uint32_t operator[](uint64_t place) const;
  [[nodiscard]] std::optional<uint32_t> PlaceOf(uint32_t rank) const;

 private:
  struct Run {
    uint64_t place;  // Of its first.
    uint32_t first;
    uint32_t last;
    uint32_t step;
  };

  std::vector<Run> runs_;
  uint64_t size_ = 0;
};

}  // namespace gpuprof::format

#endif  // GPUPROF_LIB_COMMON_FORMAT_RANK_LIST_H_
