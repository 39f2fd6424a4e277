// Checks an event's arguments against the limits, builds their signature, and
// copies their values into a queue.
#include "record/recorder/arguments.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "record/encoder/arguments.h"
#include "record/recorder/names.h"
#include "record/recorder/slow_path.h"

namespace gpuprof::recorder {

namespace {

bool IsName(const gpuprof_arg& arg) {
  return arg.type == GPUPROF_DETAIL_NAME && arg.value.integer > 0 &&
         std::cmp_less_equal(arg.value.integer, LastNameId());
}

bool FitsOneSlot(const gpuprof_arg& arg) {
  return arg.type < GPUPROF_TEXT || arg.type == GPUPROF_DETAIL_NAME;
}

}  // namespace

size_t PreparedArgs::BytesOf(const gpuprof_arg& arg) {
  if (FitsOneSlot(arg) || arg.value.text == nullptr) return 0;
  if (arg.type == GPUPROF_INTEGERS) return arg.length * sizeof(int64_t);
  if (arg.length <= kMaxTextBytes) return arg.length;
  // Cut before a whole UTF-8 character.
  size_t bytes = kMaxTextBytes;
  while (bytes > kMaxTextBytes - 3 && (arg.value.text[bytes] & 0xC0) == 0x80) {
    --bytes;
  }
  return bytes;
}

PreparedArgs::PreparedArgs(Args args)
    : args_(args.subspan(0, GPUPROF_MAX_ARGS)) {
  // NOLINTNEXTLINE(*-member-init): only the first `size` bytes are read.
  std::array<char, GPUPROF_MAX_ARGS*(kMaxKeyBytes + 2)> text;
  size_t size = 0;
  size_t list_items = 0;
  size_t value_slots = 0;
  bool is_cut = args.size() > args_.size();
  bool are_numbers = true;
  for (size_t i = 0; i < args_.size(); ++i) {
    const gpuprof_arg& arg = args_[i];
    const absl::string_view key = absl::NullSafeStringView(arg.key);
    const size_t items = arg.type == GPUPROF_INTEGERS ? arg.length : 0;
    if ((arg.type > GPUPROF_INTEGERS && !IsName(arg)) ||
        key.size() > kMaxKeyBytes || list_items + items > kMaxListItems) {
      is_cut = true;
      continue;
    }
    kept_ |= 1U << i;
    list_items += items;
    is_cut |= arg.type == GPUPROF_TEXT && arg.length > kMaxTextBytes;
    are_numbers &= FitsOneSlot(arg);
    value_slots += 1 + SlotsForBytes(BytesOf(arg));
    text[size++] = static_cast<char>('0' + arg.type);
    size += key.copy(&text[size], key.size());
    text[size++] = '\0';
  }
  if (kept_ != 0) {
    signature_ = InternName({text.data(), size}, NameOrigin::kSource);
    is_cut |= signature_ == kOverflowName;
    if (signature_ != kOverflowName) slots_ = 1 + value_slots;
  }
  are_all_numbers_ = are_numbers && !is_cut && slots_ != 0;
  if (is_cut) CountLostArgument();
}

void PreparedArgs::Write(SlotKind owner, Slot* out) const {
  *out++ = ArgumentsHeader(signature_, owner, slots_ - 1);
  for (size_t i = 0; i < args_.size(); ++i) {
    const gpuprof_arg& arg = args_[i];
    if ((kept_ >> i & 1) == 0) continue;
    if (FitsOneSlot(arg)) {
      std::memcpy(out++, &arg.value, sizeof(Slot));
      continue;
    }
    const size_t bytes = BytesOf(arg);
    *out++ = std::bit_cast<Slot>(
        uint64_t{arg.type == GPUPROF_TEXT ? bytes : bytes / sizeof(int64_t)});
    if (bytes != 0) std::memcpy(out, arg.value.text, bytes);
    out += SlotsForBytes(bytes);
  }
}

}  // namespace gpuprof::recorder
