// The manual's SQL runs as printed. A page's ```sql blocks run in order in one psql session on a new server,
// and a ```text block straight after one is what psql must print for it.
#include <boost/test/unit_test.hpp>
#include <filesystem>
#include <fstream>
#include <regex>

#include "support/cluster.h"

namespace {

namespace fs = std::filesystem;

const fs::path root = PROJECT_ROOT;

struct Example {
  std::string sql;
  std::optional<std::string> output;
};

std::string contents_of(const fs::path& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::vector<Example> examples_in(const fs::path& page) {
  std::vector<Example> examples;
  std::ifstream file(page);
  bool follows_sql = false;
  for (std::string line; std::getline(file, line);) {
    if (line.empty()) continue;
    const std::string fence = line;
    std::string block;
    while (fence.starts_with("```") && std::getline(file, line) && line != "```") block += line + "\n";
    if (fence == "```sql") examples.push_back({block, {}});
    if (fence == "```text" && follows_sql) examples.back().output = block;
    follows_sql = fence == "```sql";
  }
  return examples;
}

std::string without_padding(const std::string& text) {
  return std::regex_replace(std::regex_replace(text, std::regex(" +\n"), "\n"), std::regex("\n\n+"), "\n");
}

int run_page(const fs::path& page) {
  const std::vector<Example> examples = examples_in(page);
  if (examples.empty()) return 0;
  const support::Cluster server;
  const std::string script = server.socket_folder() + "/page.sql";
  const std::string marker = "--next--\n";
  std::ofstream file(script);
  if (page.filename() != "README.md") file << "CREATE EXTENSION idempotency;\n";
  for (const Example& example : examples) file << example.sql << "\\echo " << marker;
  file.close();

  const std::string output =
      support::shell("psql -Xq -v ON_ERROR_STOP=1 -P footer=off -d '" + server.options() + "' -f " + script);
  std::size_t begin = 0;
  for (const Example& example : examples) {
    const std::size_t end = output.find(marker, begin);
    BOOST_TEST_REQUIRE(end != std::string::npos);
    const std::string printed = without_padding(output.substr(begin, end - begin));
    if (example.output) {
      BOOST_TEST(printed == without_padding(*example.output), page << ":\n" << example.sql << printed);
    }
    begin = end + marker.size();
  }
  return static_cast<int>(examples.size());
}

}  // namespace

BOOST_AUTO_TEST_SUITE(manual)

BOOST_AUTO_TEST_CASE(the_readme_runs_as_printed) { BOOST_TEST(run_page(root / "README.md") > 0); }

BOOST_AUTO_TEST_CASE(the_guides_run_as_printed) {
  int examples = 0;
  for (const auto& page : fs::directory_iterator(root / "docs")) {
    if (page.path().extension() == ".md") examples += run_page(page.path());
  }
  BOOST_TEST(examples > 0);
}

BOOST_AUTO_TEST_CASE(the_reference_names_every_function_setting_and_sqlstate) {
  const std::string reference = contents_of(root / "docs/reference.md");
  const support::Database database;
  const support::Result names = database.connect().run(R"(
    LOAD 'idempotency';
    SELECT proname::text AS name FROM pg_proc WHERE proname LIKE 'idem\_%'
    UNION SELECT name FROM pg_settings WHERE name LIKE 'idempotency.%')");
  BOOST_TEST(names.size() > 0);
  for (int row = 0; row < names.size(); ++row) {
    BOOST_TEST(reference.find(names.text("name", row)) != std::string::npos, names.text("name", row));
  }
  const std::string errors = contents_of(root / "src/core/base/error.h");
  const std::regex code(R"re(\{"(\w{5})"\})re");
  for (std::sregex_iterator match(errors.begin(), errors.end(), code); match != std::sregex_iterator();
       ++match) {
    BOOST_TEST(reference.find(match->str(1)) != std::string::npos, match->str(1));
  }
}

BOOST_AUTO_TEST_CASE(the_manual_names_every_reason_code_and_kind_of_review) {
  const auto check = [](const char* header, const std::string& enumeration, const char* page) {
    const std::string source = contents_of(root / header);
    const std::string manual = contents_of(root / page);
    const std::size_t begin = source.find("names<" + enumeration + ">");
    BOOST_REQUIRE(begin != std::string::npos);
    const std::string list = source.substr(begin, source.find(';', begin) - begin);
    const std::regex word(R"re("(\w+)")re");
    for (std::sregex_iterator match(list.begin(), list.end(), word); match != std::sregex_iterator(); ++match)
      BOOST_TEST(manual.find("`" + match->str(1) + "`") != std::string::npos, match->str(1));
  };
  check("src/core/base/reasons.h", "ReasonCode", "docs/reference.md");
  check("src/core/charges/charge.h", "ReviewKind", "docs/reviews.md");
}

BOOST_AUTO_TEST_SUITE_END()
