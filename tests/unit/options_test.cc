#include "common/options/options.h"

#include "support/read_back.h"

namespace gpuprof::common {
namespace {

using std::chrono_literals::operator""ms;
using testing::AllOf;
using testing::HasSubstr;

using OptionsText = test::FolderTest;

TEST_F(OptionsText, TakesTheUsualSpellings) {
  for (const char* size :
       {"1572864", "1.5M", "1536k", "1.5 MiB", " 1.5mb\r\n"}) {
    Options options;
    ASSERT_TRUE(ReadOptions({{"buffer", size}}, options).ok()) << size;
    EXPECT_EQ(options.buffer, 1572864) << size;
  }
  for (const char* time : {"250ms", "0.25s", "250000 us"}) {
    Options options;
    ASSERT_TRUE(ReadOptions({{"flush_interval", time}}, options).ok()) << time;
    EXPECT_EQ(options.flush_interval, 250ms) << time;
  }
  for (const char* no : {"off", "0", "False", "no"}) {
    Options options;
    ASSERT_TRUE(ReadOptions({{"gpu", no}}, options).ok()) << no;
    EXPECT_FALSE(options.gpu) << no;
  }
}

TEST_F(OptionsText, NamesWhatIsWrong) {
  const gpuprof_option bad[] = {
      {"buffer", "lots"},       {"buffer", "-1M"},
      {"buffer", "1K"},         {"buffer", "1e9G"},
      {"buffer", "1,5M"},       {"buffer", "off"},
      {"ring", "17G"},          {"on_full", "wait"},
      {"flush_interval", "5"},  {"flush_interval", "0"},
      {"gpu", "maybe"},         {"graphs", "all"},
      {"rotate", "1K"},         {"snapshot_on", "request"},
      {"snapshot_on", ">1s"},   {"snapshot_on", "a>200"},
      {"snapshot_on", "a>1s;b"}};
  for (const gpuprof_option& option : bad) {
    Options options;
    EXPECT_THAT(ReadOptions({option}, options).ToString(),
                AllOf(HasSubstr(option.name), HasSubstr(option.value),
                      HasSubstr("must be")));
  }
  Options options;
  EXPECT_THAT(ReadOptions({{"bufer", "1M"}}, options).ToString(),
              HasSubstr("no option \"bufer\""));
}

TEST_F(OptionsText, RefusesWhatDoesNotGoTogether) {
  const auto why = [](absl::Span<const gpuprof_option> given) {
    Options options;
    return ReadOptions(given, options).ToString();
  };
  EXPECT_THAT(why({{"snapshot_on", "a>1s"}}), HasSubstr("needs GPUPROF_RING"));
  EXPECT_THAT(why({{"ring", "1M"}, {"rotate", "1M"}}), HasSubstr("cannot go"));
  EXPECT_THAT(why({{"ring", "2M"}, {"keep", "1M"}}), HasSubstr("at least"));
  EXPECT_THAT(why({{"rotate", "1T"}, {"keep", "1.5T"}}), HasSubstr("twice"));
}

TEST_F(OptionsText, ReadsTimeLimitsAsPeopleTypeThem) {
  EXPECT_THAT(
      ParseTimeLimits(" GET /a > 0.2 s ,vector<int>>5us,\r\n").value(),
      testing::ElementsAre(testing::FieldsAre("GET /a", 200'000'000, "0.2 s"),
                           testing::FieldsAre("vector<int>", 5000, "5us")));
}

TEST_F(OptionsText, TheEnvironmentWinsUnlessEmpty) {
  setenv("GPUPROF_ON_FULL", "block", 1);
  setenv("GPUPROF_OUTPUT", "", 1);
  setenv("GPUPROF_BUFER", "1M", 1);
  Options options;
  ASSERT_TRUE(
      ReadOptions({{"on_full", "drop"}, {"output", "here"}}, options).ok());
  EXPECT_EQ(options.on_full, OnFull::kBlock);
  EXPECT_EQ(options.output, "here");
  EXPECT_THAT(UnknownVariables(), testing::ElementsAre("GPUPROF_BUFER"));
}

}  // namespace
}  // namespace gpuprof::common
