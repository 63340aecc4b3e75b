// The application. It keeps nothing between deliveries: each starts the order again from the top.
#pragma once

#include "simulator/process.h"

namespace simulator {

// Each runs until the world stops.
void run_worker(World& world, int number);
void run_poller(World& world, int number);
void run_route(World& world, Outbox& outbox, int number);

// Once the others have stopped.
void deliver_last_webhooks(World& world);

}  // namespace simulator
