#include "record/sources/mpi/completions.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuprof::mpi::GPUPROF_MPI_ABI {

Pending::Pending(int count, const MPI_Request* requests, MPI_Status* statuses,
                 int room)
    : statuses_(statuses) {
  if (count <= 0 || requests == nullptr) return;
  try {
    if (statuses == MPI_STATUSES_IGNORE) statuses_ = own_statuses_.Take(room);
    MPI_Request* copies = own_handles_.Take(count);
    std::copy_n(requests, count, copies);
    handles_ = absl::MakeSpan(copies, count);
  } catch (const std::exception&) {
    GiveUp();
  }
}

bool Pending::has_active() const {
  bool any = false;
  WithBooks([&](HandleRegistry& books) {
    any = absl::c_any_of(handles_, [&](MPI_Request handle) {
      return books.requests.IsActive(handle);
    });
  });
  return any;
}

void Pending::Start(const Call& call, const MPI_Request* now) const {
  WithBooks([&](HandleRegistry& books) {
    for (size_t i = 0; i < handles_.size(); ++i) {
      books.requests.Start(call, handles_[i], now[i]);
    }
  });
}

bool HasReceived(MPI_Request request, MPI_Status& status) {
  bool receiving = false;
  WithBooks(
      [&](HandleRegistry& books) { receiving = books.requests.IsReceiving(request); });
  return receiving && IsOver(request, status);
}

[[gnu::flatten]] void Pending::End(const Call& call, int result, int count,
                                   const int* places) const {
  if (!MayHaveEnded(result)) return;
  const bool some_failed = result == MPI_ERR_IN_STATUS;
  WithBooks([&](HandleRegistry& books) {
    for (int i = 0; i < count; ++i) {
      const int place = places == nullptr ? i : places[i];
      if (place < 0 || std::cmp_greater_equal(place, handles_.size())) continue;
      const int error = some_failed ? statuses_[i].MPI_ERROR : MPI_SUCCESS;
      if (error == MPI_ERR_PENDING) continue;
      books.requests.End(call, handles_[place], newest_,
                         TookMessage(error) ? &statuses_[i] : nullptr);
    }
  });
}

}  // namespace gpuprof::mpi::GPUPROF_MPI_ABI
