// Writes JSON, for the answers that no caller needs in a hurry.

#ifndef TF_OPS_ADAPTERS_C_API_JSON_H_
#define TF_OPS_ADAPTERS_C_API_JSON_H_

#include <initializer_list>
#include <iomanip>
#include <string>
#include <utility>

#include "tf_ops/core/status.h"

namespace seqops {

inline std::string Quoted(const char* name) {
  return name ? Concat(std::quoted(name)) : "null";
}

// `to_json` turns one item into text.
template <typename Items, typename ToJson>
std::string Joined(const Items& items, ToJson to_json) {
  std::string text;
  for (const auto& item : items) {
    text += Concat(text.empty() ? "" : ", ", to_json(item));
  }
  return text;
}

template <typename Items, typename ToJson>
std::string JsonList(const Items& items, ToJson to_json) {
  return "[" + Joined(items, to_json) + "]";
}

// A key, and its value as JSON.
using Member = std::pair<const char*, std::string>;

template <typename Items, typename ToMember>
std::string JsonObject(const Items& items, ToMember to_member) {
  const auto to_json = [&](const auto& item) {
    const Member member = to_member(item);
    return Quoted(member.first) + ": " + member.second;
  };
  return "{" + Joined(items, to_json) + "}";
}

inline std::string JsonObject(std::initializer_list<Member> members) {
  return JsonObject(members, [](const Member& member) { return member; });
}

}  // namespace seqops

#endif  // TF_OPS_ADAPTERS_C_API_JSON_H_
