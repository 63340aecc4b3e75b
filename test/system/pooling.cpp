// PgBouncer in transaction mode, on a private socket.
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "payments.h"

using namespace support;

namespace {

// It gives each transaction the backend that has been idle longest.
class Pooler {
 public:
  explicit Pooler(const Cluster& server) : options_(server.options() + " port=6432") {
    const std::string folder = server.socket_folder();
    std::ofstream(folder + "/pooler.ini")
        << "[databases]\npostgres = host=" << folder
        << " user=postgres\n[pgbouncer]\nunix_socket_dir = " << folder
        << "\nlisten_port = 6432\nauth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
        << (geteuid() == 0 ? "user = nobody\n" : "");
    process_ =
        std::stoi(shell("cd " + folder + "; timeout 300 pgbouncer pooler.ini >pooler.log 2>&1 & echo $!"));
    const bool started = eventually([&] { return PQping(options_.c_str()) == PQPING_OK; });
    BOOST_REQUIRE_MESSAGE(started, shell("cat " + folder + "/pooler.log"));
  }
  Pooler(const Pooler&) = delete;
  Pooler& operator=(const Pooler&) = delete;
  ~Pooler() { kill(process_, SIGTERM); }

  [[nodiscard]] Connection connect() const { return Connection(options_); }

  void open_backends(int count) const {
    std::vector<Connection> clients;
    for (int index = 0; index < count; ++index) clients.emplace_back(options_).run("BEGIN");
    for (Connection& client : clients) client.run("COMMIT");
  }

 private:
  std::string options_;
  pid_t process_ = 0;
};

struct Pooled {
  Cluster server{{"fsync = off"}};
  Pooler pooler{server};
  Connection client = pooler.connect();

  Pooled() {
    set_up_payments(client);
    pooler.open_backends(4);
  }

  // Runs a query, and checks that another backend ran the one before.
  std::string elsewhere(const std::string& query) {
    const Result result = client.run("SELECT pg_backend_pid(), answer FROM (" + query + ") q (answer)");
    BOOST_TEST(result.number("pg_backend_pid") != last_backend, query);
    last_backend = result.number("pg_backend_pid");
    return result.text("answer");
  }

  std::int64_t last_backend = 0;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(pooling, Pooled)

BOOST_AUTO_TEST_CASE(each_step_of_a_payment_may_land_on_another_backend) {
  for (Payment payment(1); !payment.done();) payment.acknowledge(elsewhere(payment.next_call()));
  const std::string change = elsewhere("SELECT max(change_id) FROM idem_charge_changes('shipping')");
  elsewhere("SELECT idem_charge_changes_ack('shipping', " + change + ")");
  BOOST_TEST(elsewhere("SELECT count(*) FROM idem_charge_changes('shipping')") == "0");
  check_paid_once(client, 1);
}

BOOST_AUTO_TEST_CASE(so_may_each_step_of_a_takeover) {
  const std::string claim = " FROM idem_claim('s', 'k', 'request')";
  const std::string owner = "('s', 'k', '" + elsewhere("SELECT token" + claim) + "'";
  BOOST_TEST(elsewhere("SELECT outcome" + claim) == "in_progress");
  for (const std::string& call :
       {"idem_extend" + owner, "idem_checkpoint" + owner + ", '7'", "idem_release" + owner})
    elsewhere("SELECT " + call + ")");
  BOOST_TEST(elsewhere("SELECT outcome || checkpoint" + claim) == "taken_over7");
  BOOST_TEST(client.state_of("SELECT idem_complete" + owner + ")") == "ID001");
}

BOOST_AUTO_TEST_CASE(clients_that_share_backends_get_nothing_of_each_other) {
  constexpr int clients = 8;
  constexpr int payments = 5;
  in_parallel(clients, [&](int index) {
    Connection own = pooler.connect();
    for (int turn = 0; turn < payments; ++turn) Payment(index * payments + turn).finish(own);
  });
  BOOST_TEST(client.value(R"(
    SELECT charge_id FROM idempotency.charges WHERE claim_key <> charge_id OR trace_id <> charge_id)") == "");
  check_paid_once(client, std::size_t{clients} * payments);
}

BOOST_AUTO_TEST_SUITE_END()
