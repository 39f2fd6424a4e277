// Interns the names of a whole job (scopes, kernels, API calls and so on) in
// the form in which reports show them. The reader's NameIds index this table.
//
// A job is all processes of one run. The caller of ReadJob creates the table,
// and all file readers share it. A scope is a named interval on a thread, and a
// domain is the namespace of a name, as in NVTX.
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
#include "common/format/step_counters.h"
#include "reader/symbolize/symbolizer.h"

namespace gpuprof::reader {

using format::NameId;

// Separates a name from its source location, as in "loop at main.c:12".
inline constexpr absl::string_view kBeforeLocation = " at ";

// The domain that is reported for a name that has none.
inline constexpr char kDefaultDomain[] = "gpuprof";

// Ids count up from zero. Thread-safe: interning takes a lock, but looking up a
// name by its id does not.
class NameTable {
 public:
  NameTable() = default;
  // IsCommunicationName() explains the patterns.
  explicit NameTable(std::vector<std::string> communication_patterns)
      : communication_patterns_(std::move(communication_patterns)) {}

  // Returns the id of `name`, and adds the name if it is new.
  NameId Intern(absl::string_view name);
  // Demangles `name` and interns the result.
  NameId InternKernel(absl::string_view name);
  // Interns an API function's name without a version suffix such as _v7000.
  NameId InternCall(absl::string_view name);
  // Interns the name of a scope in an NVTX domain or another tool's category.
  // The same name gets different ids in different domains.
  NameId InternInDomain(absl::string_view domain, absl::string_view name);

  // Interns the text of an NVTX range. If the text is that of a PyTorch
  // operator, the serial numbers that PyTorch appends are removed, as they are
  // when gpuprof itself records the operator.
  NameId InternNvtx(absl::string_view domain, absl::string_view text);

  // Interns a name that has a label in a gpuprof trace: attributes from NVTX,
  // OpenMP, OpenACC or MPI. The label's source location, if it has one, is
  // appended to the name.
  NameId InternLabelled(absl::string_view name, const format::Label& label);

  // Notes that the program has a scope, range or mark called `name` at this
  // line.
  void AddSource(NameId name, NameId file, uint32_t line);
  [[nodiscard]] std::set<NameId> NamesWithSources() const;

  // All categories, colors and places in the source code with which a name has
  // been seen so far.
  struct Attributes {
    std::set<std::string> categories;
    std::set<uint32_t> colors;
    // Files and lines. Only the first kMaxSources in this order are given.
    std::set<std::pair<std::string, uint32_t>> sources;
  };
  static constexpr size_t kMaxSources = 64;
  [[nodiscard]] Attributes AttributesOf(NameId id) const;

  // A name in a form that does not depend on this table. Describe() exports a
  // name, and InternDescribed() imports it into another table.
  struct Description {
    std::string text;
    std::optional<std::string> domain;
    Attributes attributes;
  };
  [[nodiscard]] Description Describe(NameId id) const;
  NameId InternDescribed(Description name);

  // The job's symbolizer, which all readers share.
  Symbolizer& symbolizer() { return symbolizer_; }

  // Returns the name's domain, or kDefaultDomain.
  [[nodiscard]] std::string DomainOf(NameId id) const;
  // Whether the name is that of a PyTorch operator.
  [[nodiscard]] bool IsOperator(NameId id) const { return At(id).is_operator; }
  // Whether any name so far is that of a PyTorch operator.
  [[nodiscard]] bool has_operators() const {
    return has_operators_.load(std::memory_order_relaxed);
  }
  // Whether any name so far is that of a scope that torch.compile creates.
  [[nodiscard]] bool has_compiled_regions() const {
    return has_compiled_regions_;
  }
  // Whether any name so far is one that ServingBatch::Parse accepts.
  [[nodiscard]] bool has_serving_steps() const {
    return has_serving_steps_.load(std::memory_order_relaxed);
  }
  // Whether the name is that of a call such as cudaStreamBeginCapture.
  [[nodiscard]] bool BeginsCapture(NameId id) const {
    return At(id).begins_capture;
  }
  [[nodiscard]] bool IsNcclKernel(NameId id) const { return At(id).nccl; }
  // Whether a kernel or operator communicates, judging by its name alone. For
  // work that has run, use GpuWork::kind, which also considers the operator
  // that launched it.
  [[nodiscard]] bool IsCommunication(NameId id) const {
    return At(id).communication;
  }

  // Reports and the HTML page hide the two counters of step_counters.h.
  [[nodiscard]] bool SetsStepNumber(NameId id) const {
    return At(id).name == format::kNextStepCounter;
  }
  [[nodiscard]] bool EndsStep(NameId id) const {
    return At(id).name == format::kStepCompletedCounter;
  }
  [[nodiscard]] bool DescribesSteps(NameId id) const {
    return SetsStepNumber(id) || EndsStep(id);
  }

  const std::string& operator[](NameId id) const { return At(id).name; }

 private:
  struct Entry {
    std::string name;
    std::optional<NameId> domain;
    bool communication = false;
    bool nccl = false;
    bool is_operator = false;
    bool begins_capture = false;
  };

  // Returns the entry's block and its offset in the block. Block i holds 2^i
  // entries and is never reallocated, so entries can be read without the lock.
  static std::pair<size_t, size_t> Locate(NameId id) {
    const uint64_t number = uint64_t{id.index()} + 1;
    return {std::bit_width(number) - 1, number - std::bit_floor(number)};
  }
  [[nodiscard]] const Entry& At(NameId id) const {
    const auto [block, offset] = Locate(id);
    return blocks_[block][offset];
  }
  // Append() and InternLocked() require `mutex_` to be held.
  NameId Append(absl::string_view name, std::optional<NameId> domain);
  NameId InternLocked(absl::string_view name);

  std::vector<std::string> communication_patterns_;
  std::atomic<bool> has_operators_ = false;
  std::atomic<bool> has_compiled_regions_ = false;
  std::atomic<bool> has_serving_steps_ = false;
  mutable std::mutex mutex_;
  std::array<std::vector<Entry>, 33> blocks_;
  uint32_t size_ = 0;
  // Names without a domain.
  absl::flat_hash_map<absl::string_view, NameId> ids_;
  // By mangled name.
  absl::flat_hash_map<std::string, NameId> kernels_;
  absl::flat_hash_map<std::pair<NameId, absl::string_view>, NameId> in_domains_;
  absl::flat_hash_map<NameId, Attributes> attrs_;
  // The views refer to the entries' names.
  absl::flat_hash_map<NameId, std::set<std::pair<absl::string_view, uint32_t>>>
      sources_;
  Symbolizer symbolizer_;
};

}  // namespace gpuprof::reader

#endif  // GPUPROF_LIB_READER_MODEL_NAME_TABLE_H_
