import java.io.StringReader;
import java.io.StringWriter;
import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;
import org.postgresql.PGConnection;
import org.postgresql.util.PGInterval;

public class Client {
  static void equal(Object got, Object want) {
    if (!Objects.deepEquals(got, want)) throw new AssertionError("got " + got + ", want " + want);
  }

  interface Action {
    void run() throws SQLException;
  }

  static void fails(String state, Action action) {
    try {
      action.run();
    } catch (SQLException e) {
      if (!state.equals(e.getSQLState())) throw new AssertionError(e);
      return;
    }
    throw new AssertionError("no error " + state);
  }

  static List<String> column(ResultSet rows, String name) throws SQLException {
    var values = new ArrayList<String>();
    while (rows.next()) values.add(rows.getString(name));
    return values;
  }

  // From its fifth use a statement is named, and its results are binary.
  static void types(Connection db) throws SQLException {
    var at = OffsetDateTime.parse("2024-02-29T12:30:01.123456Z");
    Object[] row = {
      true, (short) -2, 4, 1L << 60, 1.5f, 0.1, new BigDecimal("-1234.50"), "it's \u00e9", new byte[] {0, -1},
      at.toLocalDate(), at.toLocalTime(), at.toLocalDateTime(), at, new PGInterval("1 mon 2 days")
    };
    var insert = db.prepareStatement("INSERT INTO kinds VALUES (?" + ", ?".repeat(row.length - 1) + ")");
    for (int i = 0; i < row.length; i++) insert.setObject(i + 1, row[i]);
    equal(insert.executeUpdate(), 1);
    var select = db.prepareStatement("SELECT * FROM kinds WHERE tz = ? AND n = ? AND s = ? AND d = ?");
    select.setTimestamp(1, Timestamp.from(at.toInstant()));
    select.setBigDecimal(2, new BigDecimal("-1234.5"));
    select.setString(3, (String) row[7]);
    select.setDate(4, java.sql.Date.valueOf(at.toLocalDate()));
    for (int use = 0; use < 8; use++) {
      var rows = select.executeQuery();
      equal(rows.next(), true);
      for (int i = 0; i < row.length; i++) {
        equal(row[i] instanceof byte[] ? rows.getBytes(i + 1) : rows.getObject(i + 1, row[i].getClass()), row[i]);
      }
      equal(rows.getMetaData().getScale(7), 2);
      equal(rows.getMetaData().getColumnType(14), Types.OTHER);
      equal(rows.getMetaData().getColumnTypeName(4), "int8");
    }
  }

  static void transactions(Connection db) throws SQLException {
    db.setAutoCommit(false);
    var insert = db.prepareStatement("INSERT INTO items VALUES (?, ?)");
    for (Action end : List.<Action>of(db::rollback, db::commit)) {
      for (int id = 0; id < 300; id++) {
        insert.setInt(1, id);
        if (id % 2 == 0) insert.setNull(2, Types.VARCHAR);
        else insert.setString(2, "odd");
        insert.addBatch();
      }
      equal(Arrays.stream(insert.executeBatch()).sum(), 300);
      end.run();
    }
    var saved = db.setSavepoint();
    fails("23505", insert::executeUpdate);
    db.rollback(saved);
    var select = db.createStatement();
    select.setFetchSize(7);
    equal(column(select.executeQuery("SELECT id FROM items"), "id").size(), 300);
    db.commit();
    select.setFetchSize(1);
    try (var changes = select.executeQuery("SUBSCRIBE TO totals")) {
      equal(changes.next() && changes.getString("op").equals("ready"), true);
    }
    db.setAutoCommit(true);
  }

  public static void main(String[] args) throws Exception {
    TimeZone.setDefault(TimeZone.getTimeZone("America/New_York"));
    var url = "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/weir";
    try (var db = DriverManager.getConnection(url, "weir", System.getenv("PGPASSWORD"))) {
      equal(db.isValid(60), true);
      db.getTransactionIsolation();
      types(db);
      transactions(db);

      var copy = db.unwrap(PGConnection.class).getCopyAPI();
      equal(copy.copyIn("COPY orders FROM STDIN CSV", new StringReader("2024-01-01,7,1\n2024-01-01,7,2.5\n")), 2L);
      var out = new StringWriter();
      copy.copyOut("COPY (SELECT * FROM totals) TO STDOUT", out);
      equal(out.toString(), "7\t3.50\n");

      var statement = db.createStatement();
      fails("42703", () -> statement.execute("SELECT nmae FROM items"));
      statement.setQueryTimeout(1);
      fails("57014", () -> statement.execute("SUBSCRIBE TO totals"));

      equal(db.getSchema(), "public");
      equal(column(db.getMetaData().getTables(null, "public", "i%", new String[] {"TABLE"}), "TABLE_NAME"), List.of("items"));
      equal(column(db.getMetaData().getColumns(null, "public", "items", null), "TYPE_NAME"), List.of("int8", "text"));
    }
    // The driver sends a fixed offset with POSIX's sign, as GMT-08:00 for GMT+08:00.
    for (var offset : List.of("+08:00", "-03:30")) {
      TimeZone.setDefault(TimeZone.getTimeZone("GMT" + offset));
      try (var db = DriverManager.getConnection(url, "weir", System.getenv("PGPASSWORD"))) {
        var rows = db.createStatement().executeQuery("SELECT '2024-01-01 00:00'::timestamptz");
        equal(rows.next(), true);
        equal(rows.getTimestamp(1).toInstant(), OffsetDateTime.parse("2024-01-01T00:00" + offset).toInstant());
      }
    }
    System.out.println("ok");
  }
}
