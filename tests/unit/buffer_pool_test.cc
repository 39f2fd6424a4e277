// Tests the sizing of CUPTI activity buffers and the pool's memory limit. The
// expected values are the target fill time and the limit that the tests pass
// in.
#include "record/sources/cupti/buffer_pool.h"

#include <gtest/gtest.h>

namespace gpuprof::cupti {
namespace {

constexpr int64_t kTargetFillNs = 250'000'000;

// Fills 12 buffers at `bytes_per_s`, which is enough for their size to
// converge. Returns how long the last one took to fill.
int64_t SettledFillNs(BufferSizer& sizer, int64_t& now_ns,
                      int64_t bytes_per_s) {
  int64_t fill_ns = 0;
  for (int buffer = 0; buffer < 12; ++buffer) {
    const auto size =
        static_cast<int64_t>(sizer.NextSize(now_ns, kTargetFillNs));
    fill_ns = size * 1'000'000'000 / bytes_per_s;
    now_ns += fill_ns;
  }
  return fill_ns;
}

TEST(BufferSizer, BuffersFillInAboutTheTargetTimeAsTheRateChanges) {
  BufferSizer sizer;
  int64_t now_ns = 1'000'000'000'000;
  for (const int64_t bytes_per_s : {50'000, 3'000'000, 100'000, 700'000}) {
    const int64_t fill_ns = SettledFillNs(sizer, now_ns, bytes_per_s);
    // Sizes are powers of two, so the fill time is within a factor of two.
    EXPECT_GE(fill_ns, kTargetFillNs / 2) << bytes_per_s;
    EXPECT_LE(fill_ns, kTargetFillNs) << bytes_per_s;
  }
}

TEST(BufferPool, HandsOutExactlyItsMemoryLimitForAnyBufferSize) {
  constexpr size_t kLimit = size_t{4} << 20;
  BufferPool pool;
  pool.Open(kLimit);
  for (const size_t size : {BufferSizer::kMinSize, BufferSizer::kMaxSize}) {
    size_t total_bytes = 0;
    while (const size_t got =
               pool.Issue(size, 0, /*spare_if_full=*/false).size) {
      total_bytes += got;
    }
    EXPECT_EQ(total_bytes, kLimit);
    // A buffer gets at most 1/8 of the memory that is left, so even the largest
    // requests leave buffers for many threads. ListUnread returns the buffers
    // that were issued above.
    EXPECT_GE(pool.ListUnread().size(), 40);
    // Give all buffers back, as CUPTI and then gpuprof do, for the next size.
    for (const Buffer& buffer : pool.ListUnread()) {
      pool.Complete(buffer.data, 0);
    }
    while (const auto buffer = pool.PopFilled()) pool.Recycle(*buffer);
  }
  pool.Close();
}

}  // namespace
}  // namespace gpuprof::cupti
