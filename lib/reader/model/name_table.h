// The names of a whole job, as people read them.
#ifndef GPUPROF_LIB_READER_MODEL_NAME_TABLE_H_
#define GPUPROF_LIB_READER_MODEL_NAME_TABLE_H_

#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "common/format/records.h"
#include "reader/symbolize/symbolizer.h"

namespace gpuprof::reader {

// Stands in the name of a construct, as in "loop at main.c:12".
inline constexpr absl::string_view kBeforePlace = " at ";

// That of a name without one.
inline constexpr char kOwnDomain[] = "gpuprof";

// Ids count up from zero. Several threads may use it at once, and only those
// that intern take a lock.
class NameTable {
 public:
  NameTable() = default;
  // See NamesCommunication.
  explicit NameTable(std::vector<std::string> communication_patterns)
      : communication_patterns_(std::move(communication_patterns)) {}

  format::NameId Intern(absl::string_view name);
  // Demangles it.
  format::NameId InternKernel(absl::string_view name);
  // Takes off a suffix like _v7000.
  format::NameId InternCall(absl::string_view name);
  // For a scope of another tool. The same name in two domains gets two ids.
  format::NameId InternInDomain(absl::string_view domain,
                                absl::string_view name);

  // For an NVTX range. Those of PyTorch's operators are named as the recorder
  // names them, without their serial numbers.
  format::NameId InternNvtx(absl::string_view domain, absl::string_view text);

  // The same for a name that our own trace has a label for.
  format::NameId InternLabelled(absl::string_view name,
                                const format::Label& label);

  // All that the name has come with so far.
  struct Looks {
    std::set<std::string> categories;
    std::set<uint32_t> colors;
  };
  [[nodiscard]] Looks LooksOf(format::NameId id) const {
    const std::scoped_lock lock(mutex_);
    const auto found = looks_.find(id);
    return found == looks_.end() ? Looks() : found->second;
  }

  // What another table needs to give a name an id.
  struct Description {
    std::string text;
    std::optional<std::string> domain;
    Looks looks;
  };
  [[nodiscard]] Description Describe(format::NameId id) const;
  format::NameId InternDescribed(Description name);

  Symbolizer& places() { return places_; }

  [[nodiscard]] std::string DomainOf(format::NameId id) const;
  [[nodiscard]] bool IsOperator(format::NameId id) const {
    return At(id).is_operator;
  }
  [[nodiscard]] bool has_communication_operators() const {
    return has_communication_operators_.load(std::memory_order_relaxed);
  }
  // Whether any scope so far is one that torch.compile makes.
  [[nodiscard]] bool has_compiled_regions() const {
    return has_compiled_regions_;
  }
  [[nodiscard]] bool IsNcclKernel(format::NameId id) const {
    return At(id).nccl;
  }
  // Of a kernel or an operator, by its name alone. For work that has run, use
  // GpuWork::kind.
  [[nodiscard]] bool IsCommunication(format::NameId id) const {
    return At(id).communication;
  }

  // Whether a counter of this name is the program's way to give the next step
  // its number (docs/api.md). Reports and the page do not show such a counter.
  [[nodiscard]] bool SetsStepNumber(format::NameId id) const {
    return At(id).name == "next step";
  }

  const std::string& operator[](format::NameId id) const { return At(id).name; }

 private:
  struct Entry {
    std::string name;
    std::optional<format::NameId> domain;
    bool communication = false;
    bool nccl = false;
    bool is_operator = false;
  };

  // The block and the place in it. Each block is twice as large as the last, so
  // that no entry ever moves.
  static std::pair<size_t, size_t> Locate(format::NameId id) {
    const uint64_t number = uint64_t{id.index()} + 1;
    return {std::bit_width(number) - 1, number - std::bit_floor(number)};
  }
  [[nodiscard]] const Entry& At(format::NameId id) const {
    const auto [block, place] = Locate(id);
    return blocks_[block][place];
  }
  // Both need the lock.
  format::NameId Append(absl::string_view name,
                        std::optional<format::NameId> domain);
  format::NameId Find(absl::string_view name);

  std::vector<std::string> communication_patterns_;
  std::atomic<bool> has_communication_operators_ = false;
  std::atomic<bool> has_compiled_regions_ = false;
  mutable std::mutex mutex_;
  std::array<std::vector<Entry>, 33> blocks_;
  uint32_t size_ = 0;
  absl::flat_hash_map<absl::string_view, format::NameId> ids_;
  absl::flat_hash_map<std::string, format::NameId> kernels_;
  absl::flat_hash_map<std::pair<format::NameId, absl::string_view>,
                      format::NameId>
      in_domains_;
  absl::flat_hash_map<format::NameId, Looks> looks_;
  Symbolizer places_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_NAME_TABLE_H_
