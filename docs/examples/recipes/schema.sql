-- The application's own tables, for all the recipes.
CREATE TABLE credits (account text NOT NULL, amount bigint NOT NULL CHECK (amount > 0));
CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, customer text NOT NULL, amount bigint NOT NULL CHECK (amount > 0));
CREATE TABLE subscriptions (
  id bigint PRIMARY KEY,
  customer text NOT NULL,
  amount bigint NOT NULL,
  started_on date NOT NULL,
  months_paid int NOT NULL DEFAULT 0,
  declines int NOT NULL DEFAULT 0,
  past_due boolean NOT NULL DEFAULT false
);
