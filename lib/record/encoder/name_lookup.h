// Gives the encoder the text and the attributes of the name ids in a thread's
// queue. While recording they come from the process's name table. After a crash
// they come from the journal, the shared memory that the process left behind.
#ifndef GPUPROF_LIB_RECORD_ENCODER_NAME_LOOKUP_H_
#define GPUPROF_LIB_RECORD_ENCODER_NAME_LOOKUP_H_

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "common/format/chunk.h"

namespace gpuprof::recorder {

// The attributes that a name has besides its text. `domain`, `file` and
// `build_id` are ids from InternName. The struct is interned as raw bytes, so
// it must have no padding.
struct Style {
  format::LabelOrigin origin = format::LabelOrigin::kNvtx;
  uint32_t domain = 0;
  uint32_t category = 0;  // The program's NVTX category number.
  uint32_t has_color = 0;
  uint32_t color = 0;
  uint32_t file = 0;
  uint32_t line = 0;
  uint32_t build_id = 0;
  uint64_t address = 0;  // The call's address within the binary `file`.
};

class NameLookup {
 public:
  [[nodiscard]] virtual absl::string_view Text(uint32_t id) const = 0;
  // The id of the name whose text is the bytes of the Style of `id`, or zero.
  [[nodiscard]] virtual uint32_t StyleId(uint32_t id) const = 0;
  // The id of the name that the program gave to an NVTX category, or zero.
  [[nodiscard]] virtual uint32_t CategoryName(uint32_t domain,
                                              uint32_t category) const = 0;

  // Adds the name `id` to a chunk, with its domain and source location.
  format::NameId AddTo(format::ChunkNames& chunk, uint32_t id) const;
  // The style of the name `id` as a trace stores it, if the name has a domain.
  [[nodiscard]] std::optional<format::Label> LabelOf(uint32_t id) const;
  // Whether the scope `id` is a call of MPI, NCCL or torch.distributed.
  [[nodiscard]] bool IsCommunicationCall(uint32_t id) const;

 protected:
  ~NameLookup() = default;

 private:
  [[nodiscard]] std::optional<Style> FindStyle(uint32_t id) const;
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_ENCODER_NAME_LOOKUP_H_
