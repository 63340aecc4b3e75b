// One application process: a connection, the loop of docs/attempts.md, and a chance of dying at every step.
#pragma once

#include "simulator/world.h"

namespace simulator {

class Process {
 public:
  struct Step {
    std::string charge_id;
    std::string ref;
    support::Result row;
    Time asked_at;
  };

  Process(World& shared, const std::string& name) : world(shared), dice_(shared.options.seed, name) {}

  // Runs the work. If the process dies or loses the server, it forgets everything, and this is false.
  bool survives(const std::function<void()>& work);
  void may_die(const char* moment);
  // The scope is $1.
  support::Result query(const std::string& sql, support::Parameters parameters);
  void execute(const char* sql) { database().run(sql); }

  Step begin(const std::string& charge_id, const std::string& ref);
  // Makes calls until the action is wait, done or review.
  void drive(Step step);

  World& world;

 private:
  support::Connection& database();
  Answer call(const Step& step);

  Dice dice_;
  std::optional<support::Connection> database_;
};

}  // namespace simulator
