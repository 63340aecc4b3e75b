import java.io.IOException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;

/** An outside call with JDBC: claim and commit, call, complete. */
public final class Payments {
  /** An HTTP status and a body. */
  public record Reply(int status, String body) {}

  /** A payment gateway, which deduplicates by the key. */
  public interface Gateway {
    Reply charge(String key, long amount) throws IOException;

    /** What became of a charge, or null if it has not seen that key. */
    Reply find(String key) throws IOException;
  }

  private Payments() {}

  /** Charges once for a user's key, however often it is called. */
  public static Reply pay(Connection db, Gateway gateway, String user, String key, long amount)
      throws SQLException, IOException {
    if (!db.getAutoCommit()) {
      throw new IllegalStateException("the claim must be committed before the gateway is called");
    }
    String outcome;
    String token;
    String downstreamKey;
    // JDBC sends a string as varchar, so an interval or a jsonb needs a cast.
    String sql = "SELECT * FROM idem_claim(?, ?, ?, lease => ?::interval)";
    try (PreparedStatement claim = prepare(db, sql, user, key, "pay " + amount, "2 minutes");
        ResultSet row = claim.executeQuery()) {
      row.next();
      outcome = row.getString("outcome");
      token = row.getString("token");
      downstreamKey = row.getString("downstream_key");
      if (token == null) {
        return switch (outcome) {
          case "replay" -> new Reply(row.getInt("status"), row.getString("response"));
          case "in_progress" -> new Reply(409, "Retry in " + row.getInt("retry_after") + " s.");
          default -> new Reply(422, "This key was used for another request.");
        };
      }
    }

    Reply reply;
    try {
      reply = outcome.equals("taken_over") ? gateway.find(downstreamKey) : null;
      if (reply == null) {
        reply = gateway.charge(downstreamKey, amount);
      }
    } catch (IOException | RuntimeException error) {
      run(db, "SELECT idem_release(?, ?, ?)", user, key, token);
      throw error;
    }
    run(db, "SELECT idem_complete(?, ?, ?, ?, ?)", user, key, token, reply.body(), reply.status());
    return reply;
  }

  private static PreparedStatement prepare(Connection db, String sql, Object... values)
      throws SQLException {
    PreparedStatement statement = db.prepareStatement(sql);
    for (int index = 0; index < values.length; index++) {
      statement.setObject(index + 1, values[index]);
    }
    return statement;
  }

  private static void run(Connection db, String sql, Object... values) throws SQLException {
    try (PreparedStatement statement = prepare(db, sql, values)) {
      statement.execute();
    }
  }
}
