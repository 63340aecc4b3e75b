// One spelling for each JSON value, built from a parser's events, so that equal values hash alike.
//
// Stored fingerprints and derived keys depend on this encoding. It must never change:
//
//   null, true, false   n, t, f
//   string              s, its length in bytes as LEB128, its UTF-8
//   number              d, "-" if negative, the digits without leading or trailing zeros, "e" and the power
//                       of ten unless that is 0, ";". Zero is "d;".
//   array               [, the elements, ]
//   object              {, each name (as a string) and value in byte order of the names, }. The last of
//                       equal names wins, as in jsonb.
//   large object        #, the SHA-256 of the above, when that exceeds 512 bytes. Sorting an outer object
//                       then moves no large inner one again, so time is linear at any depth.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/base/types.h"

namespace idem {

inline constexpr std::size_t deepest_json = 1000;

Error json_too_deep();

class CanonicalJson {
 public:
  explicit CanonicalJson(CancelCheck check_cancel);

  // Growing by doubling would copy and fault in a large encoding twice over.
  void expect_size(std::size_t size) { encoding_.reserve(size); }

  void null() { tag('n'); }
  void boolean(bool value) { tag(value ? 't' : 'f'); }
  void string(std::string_view utf8);
  // False if the spelling is not a JSON number.
  bool number(std::string_view spelling);
  void begin_array() { tag('['); }
  void end_array() { tag(']'); }
  void begin_object();
  void name(std::string_view utf8);
  void end_object();

  [[nodiscard]] std::string_view encoding() const { return encoding_; }

 private:
  struct Member {
    std::uint64_t name_prefix;  // orders most names without reading them again
    std::size_t begin, name_begin, name_size, end;
  };
  struct OpenObject {
    std::size_t begin, first_member;
  };

  void step() {
    if (++steps_ % steps_between_checks == 0) check_cancel_();
  }
  void tag(char letter) {
    step();
    encoding_.push_back(letter);
  }
  void sort_members(const OpenObject& object);

  static constexpr std::size_t steps_between_checks = 4096;

  CancelCheck check_cancel_;
  std::size_t steps_ = 0;
  std::string encoding_;
  std::string sorted_;
  std::vector<Member> members_;
  std::vector<OpenObject> open_objects_;
};

}  // namespace idem
