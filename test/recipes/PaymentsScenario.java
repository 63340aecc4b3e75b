import java.io.IOException;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/** Prints what the Java recipe does with a gateway that times out but charges. */
public final class PaymentsScenario implements Payments.Gateway {
  private final List<String> charges = new ArrayList<>();
  private final String url;

  private PaymentsScenario(String url) {
    this.url = url;
  }

  @Override
  public Payments.Reply charge(String key, long amount) throws IOException {
    charges.add(key);
    pay(amount);
    throw new IOException("timed out");
  }

  @Override
  public Payments.Reply find(String key) {
    return charges.contains(key) ? new Payments.Reply(201, "paid") : null;
  }

  private void pay(long amount) {
    try (Connection db = DriverManager.getConnection(url)) {
      Payments.Reply reply = Payments.pay(db, this, "java", "k", amount);
      System.out.println(reply.status() == 201 ? reply.body() : reply.status());
    } catch (IOException | SQLException error) {
      System.out.println(error.getMessage());
    }
  }

  /** The argument is a JDBC URL. */
  public static void main(String[] arguments) {
    PaymentsScenario scenario = new PaymentsScenario(arguments[0]);
    for (long amount : new long[] {100, 100, 100, 200}) {
      scenario.pay(amount);
    }
    System.out.println("charges: " + scenario.charges.size());
  }
}
