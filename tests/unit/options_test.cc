// Tests the parsing and validation of recording options, given as text by the
// program or through GPUPROF_* environment variables. docs/options.md specifies
// the accepted forms.
#include "common/options/options.h"

#include "support/read_back.h"

namespace gpuprof::common {
namespace {

using std::chrono_literals::operator""ms;
using testing::AllOf;
using testing::HasSubstr;

using OptionParsing = test::FolderTest;

TEST_F(OptionParsing, AcceptsCommonSpellingsOfSizesTimesAndBooleans) {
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

TEST_F(OptionParsing, AnErrorNamesTheOptionAndTheValue) {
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

TEST_F(OptionParsing, RejectsIncompatibleOptions) {
  const auto error_of = [](absl::Span<const gpuprof_option> given) {
    Options options;
    return ReadOptions(given, options).ToString();
  };
  EXPECT_THAT(error_of({{"snapshot_on", "a>1s"}}),
              HasSubstr("needs GPUPROF_RING"));
  EXPECT_THAT(error_of({{"ring", "1M"}, {"rotate", "1M"}}),
              HasSubstr("cannot be combined"));
  EXPECT_THAT(error_of({{"ring", "2M"}, {"keep", "1M"}}),
              HasSubstr("at least"));
  EXPECT_THAT(error_of({{"rotate", "1T"}, {"keep", "1.5T"}}),
              HasSubstr("twice"));
}

TEST_F(OptionParsing, ParsesTimeLimitsWithSpacesAndAngleBrackets) {
  EXPECT_THAT(
      ParseTimeLimits(" GET /a > 0.2 s ,vector<int>>5us,\r\n").value(),
      testing::ElementsAre(testing::FieldsAre("GET /a", 200'000'000, "0.2 s"),
                           testing::FieldsAre("vector<int>", 5000, "5us")));
}

TEST_F(OptionParsing, ParsesEverySpellingOfADuration) {
  for (const char* text :
       {"90s", " 90 S ", "1.5min", "1.5m", "1m30s", "0.02500000000000000h"}) {
    EXPECT_EQ(ParseDuration(text), absl::Seconds(90)) << text;
  }
  for (const char* text : {"", "5", "-1s", "1 0s", "5mins", "off"}) {
    EXPECT_EQ(ParseDuration(text), std::nullopt) << text;
  }
  EXPECT_TRUE(CheckOption("delay", "30").ok());
  EXPECT_FALSE(CheckOption("delay", "1h30").ok());
  // Over the limit of 24 hours, and not to be taken for 2000 ms.
  EXPECT_FALSE(CheckOption("delay", "2000m").ok());
}

TEST_F(OptionParsing, ANonEmptyEnvironmentVariableOverridesTheProgram) {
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
