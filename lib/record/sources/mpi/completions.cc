// Records the start and the completion of MPI requests for MPI_Start*,
// MPI_Wait* and MPI_Test*. MPI overwrites the handle of a request that
// completes, so SavedRequests copies the handles before the call, and
// afterwards passes the copies to the RequestTracker (requests.h).
#include "record/sources/mpi/completions.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

SavedRequests::SavedRequests(int count, const MPI_Request* requests,
                             MPI_Status* statuses, int num_statuses)
    : statuses_(statuses) {
  if (count <= 0 || requests == nullptr) return;
  try {
    if (statuses == MPI_STATUSES_IGNORE) {
      statuses_ = own_statuses_.Allocate(num_statuses);
    }
    MPI_Request* copies = own_handles_.Allocate(count);
    std::copy_n(requests, count, copies);
    handles_ = absl::MakeSpan(copies, count);
  } catch (const std::exception&) {
    StopOnOutOfMemory();
  }
}

bool SavedRequests::has_active() const {
  bool any = false;
  WithRegistry([&](HandleRegistry& registry) {
    any = absl::c_any_of(handles_, [&](MPI_Request handle) {
      return registry.requests.IsActive(handle);
    });
  });
  return any;
}

void SavedRequests::Start(const MpiCall& call,
                          const MPI_Request* new_handles) const {
  WithRegistry([&](HandleRegistry& registry) {
    for (size_t i = 0; i < handles_.size(); ++i) {
      registry.requests.Start(call, handles_[i], new_handles[i]);
    }
  });
}

bool IsCompletedReceive(MPI_Request request, MPI_Status& status) {
  bool is_receive = false;
  WithRegistry([&](HandleRegistry& registry) {
    is_receive = registry.requests.IsActiveReceive(request);
  });
  return is_receive && IsComplete(request, status);
}

[[gnu::flatten]] void SavedRequests::Complete(const MpiCall& call, int result,
                                              int count,
                                              const int* indices) const {
  if (!MayHaveCompleted(result)) return;
  const bool some_failed = result == MPI_ERR_IN_STATUS;
  WithRegistry([&](HandleRegistry& registry) {
    for (int i = 0; i < count; ++i) {
      const int index = indices == nullptr ? i : indices[i];
      if (index < 0 || std::cmp_greater_equal(index, handles_.size())) continue;
      const int error = some_failed ? statuses_[i].MPI_ERROR : MPI_SUCCESS;
      // This request has neither failed nor completed.
      if (error == MPI_ERR_PENDING) continue;
      registry.requests.Complete(
          call, handles_[index], max_serial_,
          ConsumedMessage(error) ? &statuses_[i] : nullptr);
    }
  });
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI
