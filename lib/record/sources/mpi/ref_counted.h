// Like std::shared_ptr, without its atomic counts, which would be a fifth of
// what a request costs. Its users take the lock.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_REF_COUNTED_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_REF_COUNTED_H_

#include <cstddef>
#include <cstdint>
#include <utility>

namespace gpuprof::mpi {

template <typename Value>
class RefCounted {
 public:
  static RefCounted Make() {
    RefCounted made;
    made.box_ = new Box;
    return made;
  }

  RefCounted() = default;
  RefCounted(const RefCounted& other) : box_(other.box_) {
    if (box_ != nullptr) ++box_->owners;
  }
  RefCounted(RefCounted&& other) noexcept
      : box_(std::exchange(other.box_, nullptr)) {}
  RefCounted& operator=(RefCounted other) noexcept {
    std::swap(box_, other.box_);
    return *this;
  }
  ~RefCounted() {
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDelete): it does not follow
    // the count.
    if (box_ != nullptr && --box_->owners == 0) delete box_;
  }

  [[nodiscard]] Value* get() const {
    return box_ == nullptr ? nullptr : &box_->value;
  }
  Value* operator->() const { return &box_->value; }
  Value& operator*() const { return box_->value; }
  bool operator==(std::nullptr_t) const { return box_ == nullptr; }

 private:
  struct Box {
    Value value;
    uint64_t owners = 1;
  };

  Box* box_ = nullptr;
};

}  // namespace gpuprof::mpi

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_REF_COUNTED_H_
