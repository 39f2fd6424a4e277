// An allocator that uses mmap directly. Freed memory returns to the operating
// system at once, which malloc does not guarantee.
#ifndef GPUPROF_LIB_RECORD_RECORDER_PAGE_ALLOCATOR_H_
#define GPUPROF_LIB_RECORD_RECORDER_PAGE_ALLOCATOR_H_

#include <sys/mman.h>

#include <cstddef>
#include <new>
#include <string>

namespace gpuprof::recorder {

template <typename Item>
struct PageAllocator {
  using value_type = Item;

  Item* allocate(size_t count) {
    void* pages = mmap(nullptr, count * sizeof(Item), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    madvise(pages, count * sizeof(Item), MADV_NOHUGEPAGE);
    return static_cast<Item*>(pages);
  }
  void deallocate(Item* items, size_t count) {
    munmap(items, count * sizeof(Item));
  }
  bool operator==(const PageAllocator&) const = default;
};

// A byte buffer for large, temporary contents.
using PagedBytes =
    std::basic_string<char, std::char_traits<char>, PageAllocator<char>>;

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_PAGE_ALLOCATOR_H_
