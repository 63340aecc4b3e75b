#include "core/keys/fingerprint.h"

#include <boost/test/unit_test.hpp>

#include "core/base/json_text.h"
#include "core/base/trace_id.h"
#include "random_json.h"

namespace {

using namespace idem;
using namespace std::string_literals;

void never_cancel() {}

std::string print(std::string_view bytes) {
  return to_hex(bytes_of(fingerprint_of_bytes(bytes, never_cancel)));
}

bool is_json(std::string_view bytes) {
  CanonicalJson json(never_cancel);
  return read_json_text(bytes, json);
}

std::string repeat(std::string_view piece, std::size_t times) {
  std::string result;
  while (times-- > 0) result += piece;
  return result;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(fingerprint)

// Stored fingerprints depend on these. The digests are sha256sum's.
BOOST_AUTO_TEST_CASE(the_encoding_never_changes) {
  CanonicalJson json(never_cancel);
  BOOST_TEST(read_json_text(R"({"b": [true, false, null, -1.50, 1200, 0.0], "a": "x"})", json));
  BOOST_TEST(json.encoding() == "{s\1as\1xs\1b[tfnd-15e-1;d12e2;d;]}");
  CanonicalJson names(never_cancel);
  BOOST_TEST(read_json_text(R"({"é":null,"abcdefgh2":null,"b":null,"abcdefgh1":null,"abc":null})", names));
  BOOST_TEST(names.encoding() == "{s\003abcns\011abcdefgh1ns\011abcdefgh2ns\001bns\002én}");
  BOOST_TEST(print("1") == "e7167a577bf131e89922c48a8553c00926c18146f07e6eceb8d99fff56df826c");
  BOOST_TEST(print("abc") == "49e8e7aaf55aa01faa5f6c7ee074e51fc01a7c0eb9f4dbe9fca98428169edc28");
  BOOST_TEST(to_hex(bytes_of(fingerprint_of_null())) ==
             "8ce86a6ae65d3692e7305e2c58ac62eebd97d3d943e093f577da25c36988246b");
  BOOST_TEST(print(R"({"a":")" + repeat("x", 600) + R"("})") ==
             "4655506370f59464f580a3aa6a401c6508f55cb6edec17dd74af84ca21fa528b");
}

BOOST_AUTO_TEST_CASE(every_spelling_of_a_value_is_the_same_request) {
  for (unsigned seed = 1; seed <= 2000; ++seed) {
    RandomJson random(seed);
    const JsonValue value = random.value(3, 10);
    const std::string one = random.spell(value);
    const std::string other = random.spell(value);
    BOOST_TEST_REQUIRE(is_json(one), "seed " << seed << ": " << one);
    BOOST_TEST_REQUIRE(print(one) == print(other), "seed " << seed << ": " << one << " and " << other);
  }
}

BOOST_AUTO_TEST_CASE(different_values_are_different_requests) {
  RandomJson random(7);
  std::map<std::string, JsonValue> seen;
  for (int round = 0; round < 50000; ++round) {
    const JsonValue value = random.value(2, 3);
    const std::string text = random.spell(value);
    BOOST_TEST_REQUIRE((seen.try_emplace(print(text), value).first->second == value), text);
  }
  BOOST_TEST(seen.size() > 3000U);
}

BOOST_AUTO_TEST_CASE(a_change_deep_in_a_large_value_counts) {
  for (unsigned seed = 1; seed <= 300; ++seed) {
    RandomJson random(seed);
    const std::string before = R"({"a":{"b":[)" + random.spell(random.value(3, 10)) + R"(],"amount":)";
    const std::string after = R"(,"c":)" + random.spell(random.value(3, 10)) + "}}";
    BOOST_TEST_REQUIRE(print(concat(before, 100, after)) != print(concat(before, 101, after)),
                       "seed " << seed);
  }
}

BOOST_AUTO_TEST_CASE(damaged_json_is_never_an_error) {
  int still_json = 0;
  for (unsigned seed = 1; seed <= 20000; ++seed) {
    RandomJson random(seed);
    std::string text = random.spell(random.value(3, 4));
    constexpr std::string_view noise{"[]{}\",:\\e-.0 \xff\0", 15};
    const int place = random.below(static_cast<int>(text.size()));
    text.replace(place, random.below(2), random.below(2), noise[random.below(noise.size())]);
    if (is_json(text)) {
      ++still_json;
    } else {
      BOOST_TEST_REQUIRE(print(text) != print(text + " "), "seed " << seed);
    }
  }
  BOOST_TEST((still_json > 2000 && still_json < 18000), still_json);
}

BOOST_AUTO_TEST_CASE(every_digit_counts) {
  BOOST_TEST(print("9007199254740993") != print("9007199254740992"));
  BOOST_TEST(print("0.1000000000000000000000001") != print("0.1"));
  BOOST_TEST(print("1e400") != print("1e401"));
  BOOST_TEST(print("1e400") == print("1" + repeat("0", 400)));
  BOOST_TEST(print("1e99999999999999999999") != print("1e99999999999999999998"));
  BOOST_TEST(print("1e99999999999999999999") != print("10e99999999999999999999"));
  BOOST_TEST(print("1e99999999999999999999") != print("1e-99999999999999999999"));
  BOOST_TEST(print("[1,2]") != print("[2,1]"));
  BOOST_TEST(print("1") != print("\"1\""));
}

BOOST_AUTO_TEST_CASE(the_last_of_equal_names_wins) {
  BOOST_TEST(print(R"({"a":1,"b":0,"a":2})") == print(R"({"b":0,"a":2})"));
  BOOST_TEST(print(R"({"a":1,"a":2})") != print(R"({"a":2,"a":1})"));
}

BOOST_AUTO_TEST_CASE(anything_else_is_bytes) {
  for (const std::string& text : {""s,
                                  " "s,
                                  "1 2"s,
                                  "1,2"s,
                                  "1],[2"s,
                                  "1] [2"s,
                                  "1]"s,
                                  "[1]]"s,
                                  "[1,]"s,
                                  "{\"a\":1,}"s,
                                  "{\"a\"}"s,
                                  "{1:2}"s,
                                  "{\"a\":}"s,
                                  "[,]"s,
                                  "[1}"s,
                                  "{\"a\":1]"s,
                                  "01"s,
                                  "1."s,
                                  "-"s,
                                  "1e"s,
                                  "+1"s,
                                  "1x"s,
                                  "truee"s,
                                  "nul"s,
                                  "\"a"s,
                                  "\"a\"b"s,
                                  "\"a\"\"b\""s,
                                  "\"\\x\""s,
                                  "\"\t\""s,
                                  "\"\xff\""s,
                                  "\"\\ud800\""s,
                                  "1\0"s,
                                  "1\f"s,
                                  "[1\x01]"s,
                                  "{} x"s,
                                  "\xef\xbb\xbf{}"s,
                                  repeat("[", 100000)}) {
    BOOST_TEST(!is_json(text), text.substr(0, 20));
  }
}

BOOST_AUTO_TEST_CASE(depth_is_limited_to_1000) {
  const auto names_the_limit = [](const Error& error) {
    return error.state().code == "54000" && std::string(error.what()).find("1000") != std::string::npos;
  };
  BOOST_TEST(is_json(repeat("[", 1000) + repeat("]", 1000)));
  BOOST_TEST(is_json(repeat("{\"a\":", 1000) + "1" + repeat("}", 1000)));
  BOOST_CHECK_EXCEPTION(print(repeat("[", 1001) + repeat("]", 1001)), Error, names_the_limit);
  BOOST_CHECK_EXCEPTION(print(repeat("{\"a\":", 500000) + "1" + repeat("}", 500000)), Error, names_the_limit);
}

BOOST_AUTO_TEST_CASE(long_work_can_be_cancelled) {
  const std::string text = "[" + repeat("1,", 100000) + "1]";
  BOOST_CHECK_THROW(fingerprint_of_bytes(text, [] { throw std::range_error("cancelled"); }),
                    std::range_error);
}

BOOST_AUTO_TEST_CASE(key_parts_are_delimited_and_scalars_count_by_their_text) {
  const auto key = [](std::initializer_list<std::string_view> parts) {
    DerivedKey derived;
    for (const std::string_view part : parts) derived.add(fingerprint_of_key_part(part, never_cancel));
    return derived.text();
  };
  BOOST_TEST(key({"ab", "c"}) != key({"a", "bc"}));
  BOOST_TEST(key({"a"}) != key({"a", ""}));
  BOOST_TEST(key({"1.10"}) != key({"1.1"}));
  BOOST_TEST(key({"[1.10]"}) == key({" [1.1]"}));
}

BOOST_AUTO_TEST_CASE(a_traceparent_gives_its_trace_id) {
  const std::string id = "4bf92f3577b34da6a3ce929d0e0e4736";
  BOOST_TEST(trace_id_of("00-" + id + "-00f067aa0ba902b7-01") == id);
  BOOST_TEST(trace_id_of("01-" + id + "-00f067aa0ba902b7-01-more") == id);
  BOOST_TEST(trace_id_of("00-" + id) == "00-" + id);
  BOOST_TEST(trace_id_of(repeat("a", 55)) == repeat("a", 55));
}

BOOST_AUTO_TEST_SUITE_END()
