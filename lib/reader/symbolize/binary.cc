// Maps code addresses in one ELF file to function names, inlined functions and
// source lines, using elfutils (libelf and libdw). It also reads a separate
// debug file, if /usr/lib/debug has one for the build id.
#include "reader/symbolize/binary.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/format/file_names.h"
#include "common/format/probes.h"

namespace gpuprof::reader {
namespace {

// Owns an open ELF file, if it exists and has the expected build id.
class ElfFile {
 public:
  ElfFile(const std::string& path, absl::string_view build_id) {
    struct stat info = {};
    if (stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) return;
    elf_version(EV_CURRENT);
    file_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    elf_ = elf_begin(file_, ELF_C_READ_MMAP, nullptr);
    const void* id = nullptr;
    const ssize_t size = dwelf_elf_gnu_build_id(elf_, &id);
    if (build_id != (size > 0 ? std::string(static_cast<const char*>(id), size)
                              : format::FallbackBuildId(info))) {
      elf_end(std::exchange(elf_, nullptr));
    }
  }
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile() {
    elf_end(elf_);
    if (file_ >= 0) close(file_);
  }

  // Returns null if the file is missing or has another build id.
  [[nodiscard]] Elf* elf() const { return elf_; }

 private:
  int file_ = -1;
  Elf* elf_ = nullptr;
};

// Maps the addresses [begin, end) to a value.
template <typename Value>
struct AddressRange {
  uint64_t begin;
  uint64_t end;
  Value value;
};

// Returns the value of the range that contains `address`, or null. `ranges`
// must be sorted by `begin`.
template <typename Value>
Value* ValueAt(std::vector<AddressRange<Value>>& ranges, uint64_t address) {
  const auto after = absl::c_partition_point(
      ranges, [address](const auto& range) { return range.begin <= address; });
  return after != ranges.begin() && address < after[-1].end ? &after[-1].value
                                                            : nullptr;
}

// Appends the address ranges of a DWARF entry (DIE) to `out`, each with
// `value`.
template <typename Value>
void AddRanges(Dwarf_Die& die, const Value& value,
               std::vector<AddressRange<Value>>& out) {
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0;
       (next = dwarf_ranges(&die, next, &base, &begin, &end)) > 0;) {
    // The linker gives discarded code the address 0.
    if (begin != 0 && begin < end) out.push_back({begin, end, value});
  }
}

template <typename Value>
void SortByBegin(std::vector<AddressRange<Value>>& ranges) {
  absl::c_stable_sort(
      ranges, [](const auto& a, const auto& b) { return a.begin < b.begin; });
}

// Strips symbol versions, and the suffixes that compilers give to split or
// specialized copies of a function.
std::string WithoutSuffixes(absl::string_view symbol) {
  for (const absl::string_view suffix :
       {"@", ".cold", ".constprop.", ".isra.", ".part.", ".llvm.", ".lto_priv.",
        ".localalias"}) {
    symbol = symbol.substr(0, symbol.find(suffix));
  }
  return std::string(symbol);
}

std::string StringAttribute(Dwarf_Die& die, unsigned attribute) {
  Dwarf_Attribute found;
  return std::string(absl::NullSafeStringView(
      dwarf_formstring(dwarf_attr_integrate(&die, attribute, &found))));
}

std::string FunctionName(Dwarf_Die& function) {
  const std::string mangled = StringAttribute(function, DW_AT_linkage_name);
  return absl::StartsWith(mangled, "_Z")
             ? mangled
             : StringAttribute(function, DW_AT_name);
}

void SetLine(const char* file, uint64_t number, SourceLocation& location) {
  if (file == nullptr || number == 0) return;
  location.line = absl::StrCat(format::FileName(file), ":", number);
  location.has_source = true;
}

// `inlined` is a function that was inlined into `caller`. Sets the line of
// `caller` to the source line that calls that function.
void SetCallSite(Dwarf_Die& unit, Dwarf_Die& inlined, SourceLocation& caller) {
  Dwarf_Attribute found;
  Dwarf_Word file = 0;
  Dwarf_Word line = 0;
  Dwarf_Files* files = nullptr;
  if (dwarf_formudata(dwarf_attr(&inlined, DW_AT_call_file, &found), &file) ==
          0 &&
      dwarf_formudata(dwarf_attr(&inlined, DW_AT_call_line, &found), &line) ==
          0 &&
      dwarf_getsrcfiles(&unit, &files, nullptr) == 0) {
    SetLine(dwarf_filesrc(files, file, nullptr, nullptr), line, caller);
  }
}

// Moves `scope` to its child that contains `address`. Returns false if there is
// no such child.
bool Descend(Dwarf_Die& scope, uint64_t address) {
  Dwarf_Die child;
  for (int result = dwarf_child(&scope, &child); result == 0;
       result = dwarf_siblingof(&child, &child)) {
    if (dwarf_haspc(&child, address) <= 0) continue;
    scope = child;
    return true;
  }
  return false;
}

class ElfBinary final : public Binary {
 public:
  ElfBinary(const std::string& path, const std::string& debug_path,
            const std::string& build_id)
      : binary_(path, build_id), debug_(debug_path, build_id) {
    for (Elf* elf : {binary_.elf(), debug_.elf()}) {
      if (elf == nullptr) continue;
      ReadSymbols(elf);
      if (dwarf_ == nullptr) {
        dwarf_ = dwarf_begin_elf(elf, DWARF_C_READ, nullptr);
      }
    }
    // Sorts by address. Among aliases, the name with the fewest leading
    // underscores and then the shortest comes last, which is the one that
    // ValueAt() finds.
    const auto rank = [](const AddressRange<absl::string_view>& symbol) {
      return std::tuple(~symbol.begin, symbol.value.find_first_not_of('_'),
                        symbol.value.size(), symbol.value);
    };
    absl::c_sort(symbols_, [&](const auto& a, const auto& b) {
      return rank(b) < rank(a);
    });
    ReadUnits();
  }
  ElfBinary(const ElfBinary&) = delete;
  ElfBinary& operator=(const ElfBinary&) = delete;
  ~ElfBinary() override { dwarf_end(dwarf_); }

  [[nodiscard]] bool found() const {
    return binary_.elf() != nullptr || debug_.elf() != nullptr;
  }

  std::vector<SourceLocation> Symbolize(uint64_t address) override {
    constexpr size_t kMaxInlined = 7;
    const absl::string_view* symbol = ValueAt(symbols_, address);
    std::vector<SourceLocation> locations = {
        {symbol == nullptr ? "" : WithoutSuffixes(*symbol)}};
    Unit* unit = UnitAt(address);
    if (unit == nullptr) return locations;
    if (const Dwarf_Die* function = ValueAt(*unit->functions, address)) {
      Dwarf_Die scope = *function;
      if (symbol == nullptr) locations[0].function = FunctionName(scope);
      while (Descend(scope, address)) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
        SetCallSite(unit->die, scope, locations.back());
        // At the limit, drop a middle frame and keep the innermost one.
        if (locations.size() > kMaxInlined) locations.pop_back();
        locations.push_back({FunctionName(scope)});
      }
    }
    Dwarf_Line* line = dwarf_getsrc_die(&unit->die, address);
    if (int number = 0; dwarf_lineno(line, &number) == 0) {
      SetLine(dwarf_linesrc(line, nullptr, nullptr), number, locations.back());
    }
    return locations;
  }

  std::string OffsetInGccCode(uint64_t address) override {
    Unit* unit = UnitAt(address);
    if (unit == nullptr ||
        !absl::StartsWith(StringAttribute(unit->die, DW_AT_producer), "GNU ")) {
      return "";
    }
    Dwarf_Die* function = ValueAt(*unit->functions, address);
    Dwarf_Addr start = 0;
    if (function == nullptr || dwarf_entrypc(function, &start) != 0) {
      return absl::StrCat("0x", absl::Hex(address));
    }
    return absl::StrCat(StringAttribute(*function, DW_AT_name), "()+0x",
                        absl::Hex(address - start));
  }

 private:
  // A DWARF compilation unit.
  struct Unit {
    Dwarf_Die die;
    // Loaded on demand.
    std::unique_ptr<std::vector<AddressRange<Dwarf_Die>>> functions;
  };

  void ReadSymbols(Elf* elf) {
    for (Elf_Scn* section = nullptr;
         (section = elf_nextscn(elf, section)) != nullptr;) {
      GElf_Shdr header;
      if (gelf_getshdr(section, &header) == nullptr ||
          (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)) {
        continue;
      }
      Elf_Data* data = elf_getdata(section, nullptr);
      GElf_Sym symbol;
      for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
        const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && name != nullptr &&
            symbol.st_shndx != SHN_UNDEF && symbol.st_size != 0) {
          symbols_.push_back(
              {symbol.st_value, symbol.st_value + symbol.st_size, name});
        }
      }
    }
  }

  // Indexes the compilation units by address, because Clang does not emit
  // .debug_aranges.
  void ReadUnits() {
    Dwarf_CU* unit = nullptr;
    Dwarf_Die die;
    while (dwarf_get_units(dwarf_, unit, &unit, nullptr, nullptr, &die,
                           nullptr) == 0) {
      AddRanges(die, units_.size(), unit_ranges_);
      units_.push_back({die, nullptr});
    }
    SortByBegin(unit_ranges_);
  }

  // Returns the unit that contains `address` with its functions loaded, or
  // null.
  Unit* UnitAt(uint64_t address) {
    using Functions = std::vector<AddressRange<Dwarf_Die>>;
    const size_t* index = ValueAt(unit_ranges_, address);
    if (index == nullptr) return nullptr;
    Unit& unit = units_[*index];
    if (unit.functions != nullptr) return &unit;
    unit.functions = std::make_unique<Functions>();
    const auto add = [](Dwarf_Die* function, void* out) -> int {
      AddRanges(*function, *function, *static_cast<Functions*>(out));
      return DWARF_CB_OK;
    };
    dwarf_getfuncs(&unit.die, add, unit.functions.get(), 0);
    SortByBegin(*unit.functions);
    return &unit;
  }

  ElfFile binary_;
  ElfFile debug_;
  Dwarf* dwarf_ = nullptr;
  std::vector<AddressRange<absl::string_view>> symbols_;
  std::vector<Unit> units_;
  std::vector<AddressRange<size_t>> unit_ranges_;
};

}  // namespace

std::unique_ptr<Binary> Binary::Open(const std::string& path,
                                     const std::string& build_id) {
  const std::string hex = absl::BytesToHexString(build_id);
  // The debug file's path needs one byte for its folder and one for its name.
  if (hex.size() < 4) return nullptr;
  auto binary = std::make_unique<ElfBinary>(
      path,
      absl::StrCat("/usr/lib/debug/.build-id/", hex.substr(0, 2), "/",
                   hex.substr(2), ".debug"),
      build_id);
  return binary->found() ? std::move(binary) : nullptr;
}

}  // namespace gpuprof::reader
