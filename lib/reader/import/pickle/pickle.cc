// Reads Python's pickle format with a small stack machine. It implements only
// the opcodes that build plain data (numbers, strings, lists, tuples and
// dictionaries), so a file cannot make it execute code.
#include "reader/import/pickle/pickle.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"

namespace gpuprof::reader::pickle {
namespace {

// The opcodes have the names of Python's module pickletools.
enum class Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8A,
  kShortBinUnicode = 0x8C,
  kMemoize = 0x94,
  kFrame = 0x95,
};

// The opcodes that import, call or construct Python objects: GLOBAL, INST, OBJ,
// REDUCE, BUILD, PERSID, BINPERSID, NEWOBJ, EXT1, EXT2, EXT4, NEWOBJ_EX and
// STACK_GLOBAL.
constexpr absl::string_view kOpcodesThatExecute =
    "cioRbPQ\x81\x82\x83\x84\x92\x93";

class Unpickler {
 public:
  explicit Unpickler(absl::string_view bytes) : rest_(bytes) {}

  absl::StatusOr<Values> Read() && {
    while (status_.ok()) {
      const auto opcode = static_cast<Opcode>(Unsigned(1));
      if (opcode == Opcode::kStop) {
        values_.root = Top();
        break;
      }
      if (status_.ok()) Execute(opcode);
      if (values_.is_full() || items_ > 4 * kMaxValues ||
          stack_.size() + marks_.size() + memo_.size() > kMaxValues) {
        Fail("has too many values");
      }
    }
    if (!status_.ok()) return status_;
    return std::move(values_);
  }

 private:
  using Id = Values::Id;

  void Fail(absl::string_view why) {
    status_.Update(
        absl::InvalidArgumentError(absl::StrCat("the pickle ", why)));
  }

  absl::string_view Take(uint64_t size) {
    if (size > rest_.size()) Fail("is truncated");
    const absl::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }
  // Reads a little-endian number of at most 8 bytes.
  uint64_t Unsigned(size_t size) {
    uint64_t number = 0;
    unsigned shift = 0;
    for (const char byte : Take(size)) {
      number |= uint64_t{static_cast<uint8_t>(byte)} << shift;
      shift += 8;
    }
    return number;
  }
  void PushSigned(size_t size) {
    if (size > 8) {
      Take(size);
      return stack_.push_back(Values::kNone);
    }
    // Shifting the number to the top and back extends its sign.
    const size_t unused_bits = size == 0 ? 0 : 64 - 8 * size;
    Push(static_cast<int64_t>(Unsigned(size) << unused_bits) >> unused_bits);
  }
  void Push(Values::Value value) {
    stack_.push_back(values_.Add(std::move(value)));
  }

  // Returns the number of values that an opcode may pop: those that were pushed
  // after the latest MARK opcode.
  [[nodiscard]] size_t Reachable() const {
    return stack_.size() - (marks_.empty() ? 0 : marks_.back());
  }
  Id Top() {
    if (Reachable() != 0) return stack_.back();
    Fail("uses a value that it has not defined");
    return Values::kNone;
  }
  std::vector<Id> Pop(size_t count) {
    if (count > Reachable()) {
      Fail("uses a value that it has not defined");
      return {};
    }
    std::vector<Id> items(stack_.end() - static_cast<ptrdiff_t>(count),
                          stack_.end());
    stack_.resize(stack_.size() - count);
    items_ += count;
    return items;
  }
  std::vector<Id> PopToMark() {
    std::vector<Id> items = Pop(Reachable());
    if (marks_.empty()) {
      Fail("lacks a mark");
    } else {
      marks_.pop_back();
    }
    return items;
  }
  // Adds `items` to the list or dictionary on top of the stack.
  void Extend(bool is_dict, const std::vector<Id>& items) {
    Values::Container* container = values_.ContainerOf(Top());
    if (container == nullptr || container->is_dict != is_dict ||
        (is_dict && items.size() % 2 != 0)) {
      return Fail("adds items to a value that cannot take them");
    }
    container->items.insert(container->items.end(), items.begin(), items.end());
  }
  // These two store and fetch a value in the memo, the table through which a
  // pickle refers to a value more than once.
  void Remember(uint64_t key) { memo_[key] = Top(); }
  void Recall(uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) {
      return Fail("uses a value that it has not defined");
    }
    stack_.push_back(found->second);
  }

  void Refuse(Opcode opcode) {
    const auto code = static_cast<uint8_t>(opcode);
    if (kOpcodesThatExecute.find(static_cast<char>(code)) !=
        absl::string_view::npos) {
      return Fail(
          "refers to a Python global or object; gpuprof reads only plain data, "
          "and executes nothing");
    }
    Fail(absl::StrCat("has the unsupported opcode 0x", absl::Hex(code)));
  }

  void Execute(Opcode opcode) {
    using Container = Values::Container;
    switch (opcode) {
      case Opcode::kProto:
        return void(Take(1));
      case Opcode::kFrame:
        return void(Take(8));
      case Opcode::kMark:
        return marks_.push_back(stack_.size());
      case Opcode::kBinFloat:
        Take(8);
        [[fallthrough]];
      case Opcode::kNone:
        return stack_.push_back(Values::kNone);
      case Opcode::kNewTrue:
      case Opcode::kNewFalse:
        return Push(int64_t{opcode == Opcode::kNewTrue ? 1 : 0});
      case Opcode::kBinInt1:
        return Push(static_cast<int64_t>(Unsigned(1)));
      case Opcode::kBinInt2:
        return Push(static_cast<int64_t>(Unsigned(2)));
      case Opcode::kBinInt:
        return PushSigned(4);
      case Opcode::kLong1:
        return PushSigned(Unsigned(1));
      case Opcode::kShortBinUnicode:
      case Opcode::kShortBinBytes:
        return Push(std::string(Take(Unsigned(1))));
      case Opcode::kBinUnicode:
      case Opcode::kBinBytes:
        return Push(std::string(Take(Unsigned(4))));
      case Opcode::kEmptyList:
      case Opcode::kEmptyTuple:
      case Opcode::kEmptyDict:
        return Push(Container{.is_dict = opcode == Opcode::kEmptyDict});
      case Opcode::kTuple1:
        return Push(Container{.items = Pop(1)});
      case Opcode::kTuple2:
        return Push(Container{.items = Pop(2)});
      case Opcode::kTuple3:
        return Push(Container{.items = Pop(3)});
      case Opcode::kTuple:
        return Push(Container{.items = PopToMark()});
      case Opcode::kAppend:
        return Extend(/*is_dict=*/false, Pop(1));
      case Opcode::kAppends:
        return Extend(/*is_dict=*/false, PopToMark());
      case Opcode::kSetItem:
        return Extend(/*is_dict=*/true, Pop(2));
      case Opcode::kSetItems:
        return Extend(/*is_dict=*/true, PopToMark());
      case Opcode::kBinPut:
        return Remember(Unsigned(1));
      case Opcode::kLongBinPut:
        return Remember(Unsigned(4));
      case Opcode::kMemoize:
        return Remember(memo_.size());
      case Opcode::kBinGet:
        return Recall(Unsigned(1));
      case Opcode::kLongBinGet:
        return Recall(Unsigned(4));
      default:
        return Refuse(opcode);
    }
  }

  absl::string_view rest_;
  absl::Status status_;
  Values values_;
  std::vector<Id> stack_;
  std::vector<size_t> marks_;  // The size of `stack_` at each open MARK.
  absl::flat_hash_map<uint64_t, Id> memo_;
  size_t items_ = 0;  // The number of items in all containers.
};

}  // namespace

bool MayBePickle(absl::string_view start) {
  return start.size() > 2 && static_cast<Opcode>(start[0]) == Opcode::kProto &&
         start[1] >= 2 && start[1] <= 5;
}

absl::StatusOr<Values> ReadPickle(absl::string_view bytes) {
  return Unpickler(bytes).Read();
}

}  // namespace gpuprof::reader::pickle
