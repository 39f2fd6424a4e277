// A reference-counted pointer like std::shared_ptr, but with a count that is
// not atomic: atomic counts would be a fifth of the cost of recording an MPI
// request. Not thread-safe. Copy and destroy these only under the
// HandleRegistry's lock.
#ifndef GPUPROF_LIB_RECORD_SOURCES_MPI_REF_COUNTED_H_
#define GPUPROF_LIB_RECORD_SOURCES_MPI_REF_COUNTED_H_

#include <cstddef>
#include <cstdint>
#include <utility>

namespace gpuprof::mpi {

template <typename Value>
class RefCounted {
 public:
  // Allocates a default-constructed value.
  static RefCounted Make() {
    RefCounted result;
    result.node_ = new Node;
    return result;
  }

  RefCounted() = default;
  RefCounted(const RefCounted& other) : node_(other.node_) {
    if (node_ != nullptr) ++node_->ref_count;
  }
  RefCounted(RefCounted&& other) noexcept
      : node_(std::exchange(other.node_, nullptr)) {}
  RefCounted& operator=(RefCounted other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~RefCounted() {
    // The static analyzer does not track the reference count.
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDelete)
    if (node_ != nullptr && --node_->ref_count == 0) delete node_;
  }

  [[nodiscard]] Value* get() const {
    return node_ == nullptr ? nullptr : &node_->value;
  }
  Value* operator->() const { return &node_->value; }
  Value& operator*() const { return node_->value; }
  bool operator==(std::nullptr_t) const { return node_ == nullptr; }

 private:
  struct Node {
    Value value;
    uint64_t ref_count = 1;
  };

  Node* node_ = nullptr;
};

}  // namespace gpuprof::mpi

#endif  // GPUPROF_LIB_RECORD_SOURCES_MPI_REF_COUNTED_H_
