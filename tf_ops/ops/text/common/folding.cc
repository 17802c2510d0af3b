#include "tf_ops/ops/text/common/folding.h"

#include <algorithm>

namespace seqops::text {
namespace {

class Folder {
 public:
  Folder(View<const Character> table, HostVector<FoldedLetter>& result)
      : table_(table), result_(result) {}

  void Add(int32_t code, int32_t begin, int32_t end) {
    if (const int32_t both = Compose(last_code_, code)) {
      code = both;
      begin = result_[first_of_last_].begin;
      result_.resize(first_of_last_);
    }
    last_code_ = code;
    first_of_last_ = result_.size();
    const Character row = Find(code);
    if (row.folded[0] == 0 || row.role == Role::kWordEnd) {
      result_.push_back({code, row.role, row.combining_class, begin, end});
      return;
    }
    for (const int32_t part : row.folded) {
      if (part == 0) break;
      const Character own = Find(part);
      // A letter's part is no punctuation, even if the decoder lists it as one.
      const Role role = own.role == Role::kWordEnd ? row.role : own.role;
      result_.push_back({part, role, own.combining_class, begin, end});
    }
  }

 private:
  Character Find(int32_t code) const { return FindCharacter(table_, code); }

  // Returns 0 if they stay apart.
  int32_t Compose(int32_t base, int32_t mark) const {
    if (!IsWithin(mark, 0x300, 0x7fff) || !IsWithin(base, 1, 0xffff)) return 0;
    const Character row = Find(mark << 16 | base);
    return row.code == (mark << 16 | base) ? row.folded[0] : 0;
  }

  const View<const Character> table_;
  HostVector<FoldedLetter>& result_;
  int32_t last_code_ = 0;
  size_t first_of_last_ = 0;
};

// Puts the accents of each letter into Unicode's order, as one character.
void SortAccents(HostVector<FoldedLetter>& letters) {
  for (auto first = letters.begin(); first != letters.end(); ++first) {
    const auto last = std::find_if(first, letters.end(), [](const auto& x) {
      return x.combining_class == 0;
    });
    const auto goes_first = [](const auto& a, const auto& b) {
      return a.combining_class < b.combining_class;
    };
    if (!std::is_sorted(first, last, goes_first)) {
      const int32_t begin = first->begin, end = last[-1].end;
      std::stable_sort(first, last, goes_first);
      std::for_each(first, last,
                    [&](auto& x) { x.begin = begin, x.end = end; });
    }
    if (last != first) first = last - 1;
  }
}

}  // namespace

Character FindCharacter(View<const Character> table, int32_t code) {
  const Character* after = std::partition_point(
      table.begin(), table.end(),
      [&](const Character& row) { return row.code <= code; });
  return after == table.begin() ? Character{} : after[-1];
}

void Fold(View<const Character> table, View<const int32_t> text, bool in_bytes,
          HostVector<FoldedLetter>& result) {
  result.clear();
  Folder folder(table, result);
  Utf8Reader reader;
  int32_t begin = 0, end = 0;
  const auto add = [&](int32_t code) {
    folder.Add(code, begin, end);
    begin = end;
    return true;
  };
  for (const int32_t unit : text) {
    ++end;
    in_bytes ? reader.Add(unit, add) : add(unit);
  }
  reader.End(add);
  SortAccents(result);
}

}  // namespace seqops::text
