#include "simulator/process.h"

#include <algorithm>
#include <thread>

namespace simulator {
namespace {

struct Death : std::exception {};

// A lost server, or a key whose lease ran out. The application retries these; any other is a finding.
bool is_expected(const support::SqlError& error) {
  const std::string& state = error.state();
  return state.empty() || state.starts_with("08") || state.starts_with("57P") || state == "ID001";
}

Request request_of(const Process::Step& step) {
  const support::Result& row = step.row;
  return {row.text("kind"),
          row.text("provider_key"),
          step.charge_id,
          row.optional("payment_ref").value_or(""),
          std::stoll(row.optional("amount").value_or("0")),
          row.text("currency"),
          row.text("auto_capture") == "t"};
}

// What Citus says to a transaction whose shard moves under it, or that deadlocks with the move.
bool met_shard_move(const support::SqlError& error) {
  const std::string_view message = error.what();
  return message.find("from a query on a shard") != std::string_view::npos ||
         message.find("distributed deadlock") != std::string_view::npos;
}

}  // namespace

bool Process::survives(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Death&) {
    database_.reset();
    return false;
  } catch (const support::SqlError& error) {
    if (met_shard_move(error))
      world.faults.add("shard moved under a transaction");
    else if (!is_expected(error))
      world.errors.add(error.state() + " " + error.what());
  } catch (const std::exception& error) {
    world.errors.add(error.what());
  }
  database_.reset();
  std::this_thread::sleep_for(200ms);
  return false;
}

void Process::may_die(const char* moment) {
  // More often in a short run, so that it too sees a death at every moment.
  const double share = std::clamp(30.0 / static_cast<double>(world.options.payments), 0.002, 0.02);
  if (!world.scenario.workers_die || !dice_.chance(share)) return;
  world.deaths.add(moment);
  throw Death();
}

support::Result Process::query(const std::string& sql, support::Parameters parameters) {
  parameters.insert(parameters.begin(), world.scope);
  return database().run_prepared(sql, parameters);
}

Process::Step Process::begin(const std::string& charge_id, const std::string& ref) {
  // The deadline is kept relative, since a drill's server has another clock.
  const Time asked_at = Clock::now();
  return {charge_id, ref,
          query("SELECT *, floor(1000 * extract(epoch FROM send_by - clock_timestamp())) AS ms_left "
                "FROM idem_attempt_begin($1, $2, $3)",
                {charge_id, ref}),
          asked_at};
}

void Process::drive(Step step) {
  for (;; step = begin(step.charge_id, step.ref)) {
    const std::string action = step.row.text("action");
    if (action == "wait" || action == "done" || action == "review") return;
    may_die("before the call");
    const Answer answer = call(step);
    may_die("after the call");
    query("SELECT FROM idem_attempt_finish($1, $2, $3, $4, $5, acquirer_ref => $6, response_code => $7)",
          {step.charge_id, step.ref, step.row.text("attempt"), answer.result, answer.reference, answer.code});
    may_die("after finishing");
  }
}

support::Connection& Process::database() {
  if (!database_) return database_.emplace(world.connect());
  return *database_;
}

Answer Process::call(const Step& step) {
  Acquirer& acquirer = world.acquirer(step.row.text("acquirer"));
  if (step.row.text("action") == "inquire") return acquirer.find(step.row.text("provider_key"));
  const Time send_by = step.asked_at + 1ms * step.row.number("ms_left");
  Answer answer = acquirer.send(request_of(step), send_by);
  // The mistake that the auditor must catch: taking a timeout for a failure.
  if (world.scenario.naive && answer.result == "unknown")
    return acquirer.send(request_of(step), Clock::now() + 1s);
  return answer;
}

}  // namespace simulator
