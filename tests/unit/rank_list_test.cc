// Tests RankList, the compact text form of a communicator's ranks, by
// formatting a list and parsing it back. In the text, "8-16:2" means 8 to 16 in
// steps of 2.
#include "common/format/rank_list.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace gpuprof::format {
namespace {

TEST(RankList, RoundTripsThroughTextInOrder) {
  const std::vector<uint32_t> ranks = {0,  1,  2, 3, 8, 10, 12,
                                       14, 16, 7, 6, 9, 11};
  const std::string text = RankList::Format(ranks);
  EXPECT_EQ(text, "0-3,8-16:2,7,6,9,11");
  const RankList list = RankList::Parse(text).value();
  ASSERT_EQ(list.size(), ranks.size());
  for (uint32_t index = 0; index < ranks.size(); ++index) {
    EXPECT_EQ(list[index], ranks[index]);
    EXPECT_EQ(list.IndexOf(ranks[index]), index);
  }
  EXPECT_EQ(list.IndexOf(13), std::nullopt);
}

}  // namespace
}  // namespace gpuprof::format
