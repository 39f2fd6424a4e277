// The communication matrix: the number of transfers and of bytes between each
// pair of ranks, or of hosts.
#ifndef GPUPROF_LIB_ANALYSIS_COMMUNICATION_TRAFFIC_H_
#define GPUPROF_LIB_ANALYSIS_COMMUNICATION_TRAFFIC_H_

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/communication/calls.h"
#include "analysis/communication/membership.h"
#include "analysis/util/wide_int.h"

namespace gpuprof::analysis {

// Sums each rank's transfers of MPI, NCCL and torch.distributed, and builds the
// matrices from the sums. The reports that show the matrices get it with
// context.Use<Traffic>().
class Traffic final : public JobTracker {
 public:
  enum Kind : uint8_t {
    kMessages,
    kOneSided,
    kMpiCollective,
    kNccl,
    kTorchMessages,
    kTorchCollective
  };
  static constexpr const char* kKindNames[] = {
      "mpi",  "mpi-one-sided", "mpi-collective",
      "nccl", "torch",         "torch-collective"};
  // A cell of the matrix.
  struct Pair {
    auto operator<=>(const Pair&) const = default;

    Kind kind;
    uint32_t from;
    uint32_t to;
  };
  struct Amount {
    void Serialize(auto& archive) { archive(count, bytes, modelled); }

    Amount& operator+=(const Amount& other) {
      count += other.count;
      bytes += other.bytes;
      modelled |= other.modelled;
      return *this;
    }

    uint64_t count = 0;
    WideInt bytes = 0;
    bool modelled = false;  // Derived from a collective, not measured.
  };
  struct Matrix {
    std::map<Pair, Amount> pairs;
    // The host names that Pair::from and Pair::to index. Empty if they are
    // ranks.
    std::vector<std::string> hosts;
    std::vector<std::string> notes;
    std::vector<std::string> warnings;
  };

  explicit Traffic(ProcessContext& context);

  // Call these two functions only after all processes have been merged.
  [[nodiscard]] Matrix ByRank() const;
  [[nodiscard]] Matrix ByHost() const;

  void OnNcclKernel(const reader::NcclKernel& kernel) override;
  void Merge(Traffic& later);
  void Serialize(reader::Archive& archive) override;

 private:
  class MatrixBuilder;
  // The key under which a rank's similar events are summed.
  struct Flow {
    [[nodiscard]] auto key() const {
      return std::tie(rank, is_torch, event.bytes_known, event.kind,
                      event.collective, event.nccl, event.name,
                      event.communicator, event.member, event.peer);
    }
    bool operator<(const Flow& other) const { return key() < other.key(); }
    void Serialize(auto& archive) { archive(rank, is_torch, event); }

    uint32_t rank = 0;
    bool is_torch = false;  // An operation of torch.distributed.
    format::CommEvent event;
  };

  void Add(format::CommEvent event, bool is_torch, uint64_t count,
           uint64_t bytes);

  const ProcessContext& context_;
  NameCache<bool> is_torch_call_;
  std::map<Flow, Amount> flows_;
  // The number of kShare flows (what a collective sent to one peer), including
  // those that Merge() dropped because there were too many.
  uint64_t share_flows_ = 0;
  Membership membership_;
  std::map<uint32_t, std::string> hosts_;  // By rank.
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_COMMUNICATION_TRAFFIC_H_
