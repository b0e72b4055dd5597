import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Prints what a database browser learns through pgjdbc. */
final class Browse {
    private static final String SCHEMA = "library";
    /** The driver prepares a statement on the server, and asks for binary results, after five runs. */
    private static final int RUNS = 7;

    private Browse() {}

    public static void main(String[] arguments) throws SQLException {
        String url = "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/" + System.getenv("PGDATABASE");
        try (Connection connection = DriverManager.getConnection(url, System.getenv("PGUSER"), System.getenv("PGPASSWORD"))) {
            browse(connection.getMetaData());
            read(connection);
            page(connection);
            fillTemporaryTable(connection);
            timeOut(connection);
        }
    }

    private static void browse(DatabaseMetaData catalog) throws SQLException {
        print("schemas", catalog.getSchemas(null, "lib%"));
        print("tables", catalog.getTables(null, SCHEMA, "%", null));
        print("columns", catalog.getColumns(null, SCHEMA, "%", "%"));
        for (String table : List.of("author", "book", "Copy", "loan")) {
            print("key of " + table, catalog.getPrimaryKeys(null, SCHEMA, table));
            print("from " + table, catalog.getImportedKeys(null, SCHEMA, table));
            print("to " + table, catalog.getExportedKeys(null, SCHEMA, table));
            print("row identity of " + table, catalog.getBestRowIdentifier(null, SCHEMA, table, 0, true));
        }
    }

    private static void read(Connection connection) throws SQLException {
        for (String table : List.of("book", "\"Copy\"", "loan")) {
            try (PreparedStatement statement = connection.prepareStatement("SELECT * FROM " + table + " ORDER BY 1, 2 LIMIT ?")) {
                ResultSetMetaData columns = statement.getMetaData();
                for (int column = 1; column <= columns.getColumnCount(); column++) {
                    System.out.println(List.of(columns.getTableName(column), columns.getColumnName(column),
                        columns.getColumnTypeName(column), columns.getPrecision(column), columns.isNullable(column)));
                }
                for (int run = 0; run < RUNS; run++) {
                    statement.setInt(1, 2);
                    print(table, statement.executeQuery());
                }
            }
        }
    }

    private static void page(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        try (Statement statement = connection.createStatement()) {
            statement.setFetchSize(4);
            print("pages", statement.executeQuery("SELECT id, title FROM book ORDER BY id"));
        }
        connection.setAutoCommit(true);
    }

    private static void fillTemporaryTable(Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement();
            PreparedStatement insert = connection.prepareStatement("INSERT INTO \"#wanted\" VALUES (?)")) {
            statement.execute("CREATE LOCAL TEMPORARY TABLE \"#wanted\" (id integer) ON COMMIT PRESERVE ROWS");
            for (int id = 1; id <= RUNS; id++) {
                insert.setLong(1, id * 3L);
                insert.addBatch();
            }
            System.out.println(Arrays.toString(insert.executeBatch()));
            print("wanted", statement.executeQuery("SELECT title FROM book JOIN \"#wanted\" USING (id) ORDER BY id"));
        }
    }

    private static void timeOut(Connection connection) {
        try (Statement statement = connection.createStatement()) {
            statement.setQueryTimeout(1);
            statement.execute(System.getenv("ENDLESS_QUERY"));
        } catch (SQLException refusal) {
            System.out.println("stopped with " + refusal.getSQLState());
        }
    }

    private static void print(String title, ResultSet rows) throws SQLException {
        System.out.println(title);
        while (rows.next()) {
            List<String> row = new ArrayList<>();
            for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
                Object value = rows.getObject(column);
                if (value instanceof java.sql.Array array) {
                    value = array.getArray();
                }
                row.add(Arrays.deepToString(new Object[] {value}));
            }
            System.out.println(row);
        }
    }
}
