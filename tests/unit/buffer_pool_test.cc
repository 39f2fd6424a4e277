#include "record/sources/cupti/buffer_pool.h"

#include <gtest/gtest.h>

namespace gpuprof::cupti {
namespace {

constexpr int64_t kTargetFillNs = 250'000'000;

// Fills buffers at that rate until their size has settled. Returns how long the
// last one took.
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
    EXPECT_GE(fill_ns, kTargetFillNs / 2) << bytes_per_s;
    EXPECT_LE(fill_ns, kTargetFillNs) << bytes_per_s;
  }
}

TEST(BufferPool, ThreadsThatAllWantLargeBuffersStayUnderTheCeiling) {
  constexpr size_t kCeiling = size_t{4} << 20;
  BufferPool pool;
  pool.Open(kCeiling);
  for (const size_t size : {BufferSizer::kSmallest, BufferSizer::kLargest}) {
    size_t lent_bytes = 0;
    while (const size_t got =
               pool.Lend(size, 0, /*spare_if_full=*/false).size) {
      lent_bytes += got;
    }
    EXPECT_EQ(lent_bytes, kCeiling);
    EXPECT_GE(pool.Unread().size(), 40);
    for (const Buffer& buffer : pool.Unread()) pool.TakeBack(buffer.data, 0);
    while (const auto buffer = pool.NextFilled()) pool.Recycle(*buffer);
  }
  pool.Close();
}

}  // namespace
}  // namespace gpuprof::cupti
