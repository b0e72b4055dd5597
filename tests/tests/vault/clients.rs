//! A raw vault of clients, filled without Scrim, with every awkward case of a history.

use scrim_tests::Client;
use scrim_tests::hop::{self, Project};
use scrim_tests::vault::{hub, link, satellite};

pub const TABLES: [(&str, &str); 8] = [
    ("hub_client", "client_hk varchar(32), code varchar(9)"),
    ("hub_item", "item_hk varchar(32), item bigint"),
    ("hub_shop", "shop_hk varchar(32), shop bigint"),
    ("lnk_sale", "lnk_sale_hk varchar(32), client_hk varchar(32), item_hk varchar(32)"),
    ("lnk_stock", "lnk_stock_hk varchar(32), item_hk varchar(32), shop_hk varchar(32)"),
    ("sat_crm", "client_hk varchar(32), name varchar(9), tier bigint, effective date"),
    ("sat_web", "client_hk varchar(32), name varchar(9), visits bigint, sent varchar(9), op varchar(9)"),
    ("sat_phone", "client_hk varchar(32), kind varchar(9), phone varchar(9)"),
];

/// Few values, so that neighbours are often equal, and NULL often. Client 31 has no satellite row, client 30 no hub
/// row, client 2 is in the hub twice, and some phones were loaded twice at one instant.
const ROWS: &str = "
    CREATE FUNCTION pick(salt text, n int, i int, VARIADIC options text[]) RETURNS text
        RETURN options[1 + get_byte(decode(md5(salt || n || '.' || i), 'hex'), 0) % cardinality(options)];
    CREATE VIEW loads AS SELECT n, i, 'k' || n AS hk, timestamp '2024-01-03' + i * interval '100 hours' AS at
        FROM generate_series(1, 30) n, generate_series(0, 11) i;
    INSERT INTO hub_client SELECT 'k' || n, 'c' || n, 'crm', '2024-01-01' FROM generate_series(1, 31) n WHERE n <> 30;
    INSERT INTO hub_client VALUES ('k2', 'C2', 'web', '2024-01-09');
    INSERT INTO sat_crm SELECT hk, pick('a', n, i, 'ash', 'ash', 'Ash', NULL),
        pick('b', n, i, '1', '1', '1', NULL)::int,
        date '2024-01-01' + pick('c', n, i, '0', '9', '9', '20', '40', NULL)::int,
        pick('d', n, i, 'crm', 'crm', 'Old', NULL), at
        FROM loads WHERE pick('e', n, i, 'y', 'y', 'n') = 'y';
    INSERT INTO sat_web SELECT hk, pick('f', n, i, 'elm', 'ash', NULL), pick('g', n, i, '5', '5', '7', NULL)::int,
        pick('h', n, i, 'Y', 'true', ' n', NULL), pick('i', n, i, NULL, NULL, 'upsert', 'DELETE', 'seed'), 'web', at
        FROM loads WHERE n > 2 AND pick('j', n, i, 'y', 'n') = 'y';
    INSERT INTO sat_phone SELECT hk, kind, pick(coalesce(kind, ''), n, i, '11', '11', '22'),
        pick('k', n, i, 'crm', 'app'), at
        FROM loads, unnest(ARRAY['home', 'work', NULL]) kind WHERE n < 9 AND i < 5;
    INSERT INTO sat_phone SELECT client_hk, kind, phone, 'copy', load_date
        FROM sat_phone JOIN loads ON (hk, at) = (client_hk, load_date) WHERE i = 2;
    INSERT INTO lnk_sale SELECT 's' || n || '.' || i, hk, 'i' || (n * i % 7), 'till', at FROM loads WHERE i < 3;
    INSERT INTO lnk_stock SELECT 't' || n, 'i' || n % 5, 'p' || n % 3, 'till', '2024-01-01'
        FROM generate_series(1, 9) n";

pub fn schema(timestamp: &str) -> String {
    let create =
        |(name, own)| format!("CREATE TABLE {name} ({own}, record_source varchar(100), load_date {timestamp});");
    TABLES.map(create).concat()
}

pub fn fill(database: &mut Client) {
    database.lines(&(schema("timestamp") + ROWS));
}

/// Writes `name.hdv`.
pub fn model(project: &Project, name: &str, connection: &str) {
    let tables = [
        hub("client", "", "code"),
        hub("item", "", "item:Integer"),
        hub("shop", "", "shop:Integer"),
        link("lnk_sale", "", "hub_client hub_item"),
        link("lnk_stock", "", "hub_item hub_shop"),
        hop::with(
            &satellite("sat_crm", "hub=hub_client", "name tier:Integer effective:Date"),
            &hop::text("description", "From the CRM"),
        ),
        satellite("sat_web", "hub=hub_client", "name visits:Integer sent op"),
        satellite("sat_phone", "hub=hub_client drivingKey=kind", "phone"),
    ];
    project.data_vault(name, &format!("targetDatabase={connection} readOnlyExistingVault=Y"), &tables);
}
